find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# One GoogleTest program for each folder of tests.
function(warpfuse_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources} no_disk_cache.cpp)
  # Test bodies are slow to optimise and quick to run.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

warpfuse_tests(index_test core/index wf_index)
warpfuse_tests(graph_test core/graph wf_graph)
warpfuse_tests(kernel_test core/kernel wf_kernel)
warpfuse_tests(partition_test core/partition wf_partition)
warpfuse_tests(lower_test core/lower wf_lower wf_partition)
warpfuse_tests(codegen_test core/codegen wf_codegen wf_cuda wf_cpu)
# These sweep floats by the million.
set_property(SOURCE core/codegen/cpu_math_test.cpp core/codegen/cpu_pieces_test.cpp
  PROPERTY COMPILE_OPTIONS -O2)
warpfuse_tests(sim_test runtime/sim wf_sim)
warpfuse_tests(cpu_test runtime/cpu wf_cpu)
warpfuse_tests(cuda_test runtime/cuda wf_cuda)
warpfuse_tests(runtime_test runtime wf_runtime)
set_property(SOURCE runtime/saved_test.cpp PROPERTY COMPILE_DEFINITIONS
  WF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# graph_test holds a stored text as a string, so that it can run away from the sources.
set(stored_text core/graph/samples/version1.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stored_text})
file(READ ${stored_text} version1)
file(CONFIGURE OUTPUT version1.inc CONTENT "R\"text(@version1@)text\"" @ONLY)
target_include_directories(graph_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# cuda_test holds our declarations against NVIDIA's headers, and loads a fake driver from its folder.
file(GLOB wheel_includes ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/*/include)
find_path(NVIDIA_INCLUDE cudaTypedefs.h
  HINTS ${wheel_includes} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(NVIDIA_INCLUDE)
  target_include_directories(cuda_test SYSTEM PRIVATE ${NVIDIA_INCLUDE})
endif()
add_library(fake_cuda MODULE runtime/cuda/fake/driver.cpp)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR})
add_library(fake_nvrtc MODULE runtime/cuda/fake/nvrtc.cpp)
target_include_directories(fake_nvrtc PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(fake_nvrtc PRIVATE LINKER:-soname,libnvrtc.so.13)
add_dependencies(cuda_test fake_cuda fake_nvrtc)

# tests/python/hardship loads this in front of the real driver, or of the fake one.
add_library(scarce_cuda MODULE runtime/cuda/fake/scarce_driver.cpp)
target_include_directories(scarce_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(scarce_cuda PRIVATE ${CMAKE_DL_LIBS})

# What sees only the public header. These programs find the library relative to themselves.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(header ${PROJECT_SOURCE_DIR}/capi/include/warpfuse/warpfuse.h)
set(strict -pedantic -Wall -Wextra -Werror)

warpfuse_tests(capi_test capi warpfuse Threads::Threads ${CMAKE_DL_LIBS})

# Callers compile the header under their own warnings, so it meets more of them than our code does.
set(check_header ${strict} -Wconversion -Wshadow -Wundef -Wcast-qual -Wredundant-decls -fsyntax-only)
add_test(NAME header_is_c99
  COMMAND ${CMAKE_C_COMPILER} -std=c99 ${check_header} -Wstrict-prototypes -x c ${header})
foreach(year 11 20)
  add_test(NAME header_is_cxx${year}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++${year} ${check_header} -x c++ ${header})
endforeach()

add_test(NAME exports_match_header
  COMMAND ${CMAKE_COMMAND} -DHEADER=${header} -DLIBRARY=$<TARGET_FILE:warpfuse> -DNM=${CMAKE_NM}
          -DOBJDUMP=${CMAKE_OBJDUMP} -DVERSION=${PROJECT_VERSION} -DFFI=${FFI_LIBRARY}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.cmake)
add_test(NAME header_matches_abi COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/abi/guard.py)
add_test(NAME abi_guard_sees_breaks
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/abi/test_guard.py)
set_tests_properties(header_matches_abi abi_guard_sees_breaks
  PROPERTIES ENVIRONMENT CC=${CMAKE_C_COMPILER})

function(warpfuse_c_program name source)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/${source})
  target_compile_options(${name} PRIVATE -std=c99 ${strict})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

warpfuse_c_program(add_rms_norm examples/c/add_rms_norm.c warpfuse m)
add_test(NAME add_rms_norm COMMAND add_rms_norm)

warpfuse_c_program(dlopen_example examples/c/dlopen.c ${CMAKE_DL_LIBS} m)
target_include_directories(dlopen_example PRIVATE ${PROJECT_SOURCE_DIR}/capi/include)
add_test(NAME dlopen_example COMMAND dlopen_example $<TARGET_FILE:warpfuse>)

warpfuse_c_program(frozen_client tests/abi/frozen_client.c warpfuse)
add_test(NAME frozen_client COMMAND frozen_client)

# What scripts/sanitize builds and runs.
set(c_api_tests capi_test add_rms_norm dlopen_example frozen_client)
add_custom_target(c_api_tests DEPENDS ${c_api_tests})
set_tests_properties(${c_api_tests} PROPERTIES LABELS c_api)
set_property(TEST ${c_api_tests} APPEND PROPERTY ENVIRONMENT WARPFUSE_CACHE_SIZE=0)

# tests/python/languages runs it, with the other languages' programs from the same folder.
warpfuse_c_program(same_bits_c tests/python/languages/same_bits.c warpfuse)
set_target_properties(same_bits_c PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/languages)

warpfuse_c_program(planning_benchmark benchmarks/planning.c warpfuse m)
warpfuse_c_program(first_result_benchmark benchmarks/first_result.c warpfuse m)
warpfuse_c_program(launch_benchmark benchmarks/launch.c warpfuse ${CMAKE_DL_LIBS})

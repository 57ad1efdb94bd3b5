cmake_minimum_required(VERSION 3.22)
project(warpfuse VERSION 0.1.0 LANGUAGES C CXX)

option(WARPFUSE_TESTS "Build the tests, examples and benchmarks" OFF)
option(WARPFUSE_PYTHON "Build the Python module" OFF)
option(WARPFUSE_FUZZ "Build the fuzzer, and all else with sanitizers; needs clang" OFF)
set(WARPFUSE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Threads REQUIRED)
find_path(FMT_INCLUDE fmt/core.h REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(FFI_INCLUDE ffi.h PATH_SUFFIXES ffi REQUIRED)
# With the archive that Debian has for shared libraries, ours needs no libffi where it runs.
find_library(FFI_LIBRARY NAMES libffi_pic.a ffi REQUIRED)

# The host must round as kernels do, so no product is ever contracted into an fma.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

if(WARPFUSE_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link ${sanitizers})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

if(WARPFUSE_SANITIZE)
  # GCC takes up to nine times as long at -O1. Relative paths in the line tables let checkouts share
  # compiled objects.
  add_compile_options(-O0 -g1 -fdebug-prefix-map=${PROJECT_BINARY_DIR}=.
                      -fsanitize=${WARPFUSE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WARPFUSE_SANITIZE})
endif()

# One static library for each folder, linked to those whose code it calls.
function(warpfuse_folder name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PUBLIC ${FMT_INCLUDE} ${XXHASH_INCLUDE})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

warpfuse_folder(wf_base core)
warpfuse_folder(wf_index core/index wf_base)
warpfuse_folder(wf_graph core/graph wf_base)
warpfuse_folder(wf_region core/region wf_index wf_graph)
warpfuse_folder(wf_kernel core/kernel wf_index wf_graph)
warpfuse_folder(wf_schedule core/schedule wf_region wf_kernel)
warpfuse_folder(wf_partition core/partition wf_schedule)
warpfuse_folder(wf_lower core/lower wf_schedule)
warpfuse_folder(wf_codegen core/codegen wf_kernel)
warpfuse_folder(wf_system runtime/system wf_base ${CMAKE_DL_LIBS})
warpfuse_folder(wf_cuda runtime/cuda wf_codegen wf_schedule wf_system
  Threads::Threads ${CMAKE_DL_LIBS})
warpfuse_folder(wf_host runtime/host wf_graph)
warpfuse_folder(wf_cpu runtime/cpu wf_host wf_codegen wf_system Threads::Threads ${FFI_LIBRARY})
target_include_directories(wf_cpu SYSTEM PRIVATE ${FFI_INCLUDE})
warpfuse_folder(wf_sim runtime/sim wf_host wf_kernel wf_schedule wf_system)
warpfuse_folder(wf_runtime runtime wf_partition wf_lower wf_cuda wf_cpu wf_sim)

add_subdirectory(capi)

if(WARPFUSE_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(WARPFUSE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Only scripts/fuzz builds this. Beside the tests it is declared for clang-tidy's sake.
if(WARPFUSE_FUZZ OR WARPFUSE_TESTS)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
endif()

# The abi3 extension module. The build leaves an importable package in python/warpfuse.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# Distributions' SWIG is often too old for abi3, so PyPI's, beside the interpreter, comes first.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_bin)
find_program(SWIG_EXECUTABLE swig HINTS ${python_bin} ${PROJECT_SOURCE_DIR}/.venv/bin)
find_package(SWIG 4.4 REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/warpfuse)
set(interfaces ${PROJECT_SOURCE_DIR}/bindings/swig)
set(include ${PROJECT_SOURCE_DIR}/capi/include)
file(MAKE_DIRECTORY ${package})

add_custom_command(
  OUTPUT capi_wrap.cpp ${package}/_capi.py
  COMMAND ${SWIG_EXECUTABLE} -c++ -python -threads -interface _native -DSWIGWORDSIZE64
          -I${include} -outdir ${package} -o capi_wrap.cpp ${interfaces}/warpfuse.i
  DEPENDS ${interfaces}/warpfuse.i ${interfaces}/python.i ${include}/warpfuse/warpfuse.h
  VERBATIM)
set_source_files_properties(capi_wrap.cpp PROPERTIES COMPILE_OPTIONS -w)

file(GLOB native CONFIGURE_DEPENDS native/*.cpp)
add_library(warpfuse_python MODULE capi_wrap.cpp ${native})
target_compile_definitions(warpfuse_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(warpfuse_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(warpfuse_python PRIVATE warpfuse Python::Module)
set_target_properties(warpfuse_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

# Links, so that an edit to the sources or a rebuild of the library needs no further step.
set(library_name $<TARGET_SONAME_FILE_NAME:warpfuse>)
add_custom_command(TARGET warpfuse_python POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:warpfuse> ${package}/${library_name}
  VERBATIM)
file(GLOB sources CONFIGURE_DEPENDS
  warpfuse/*.py warpfuse/*.pyi warpfuse/py.typed warpfuse/nvfuser warpfuse/torch)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# torch.compile finds a backend by the metadata on the path. This has a name of its own, or pip
# would take warpfuse to be installed.
set(metadata ${PROJECT_BINARY_DIR}/python/warpfuse_in_place-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: warpfuse-in-place\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nwarpfuse = warpfuse.torch:backend\n")

# What a wheel adds to the sources. It cannot hold links, so the library goes under its soname.
set(wheel DESTINATION warpfuse COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS warpfuse_python LIBRARY ${wheel})
install(FILES ${package}/_capi.py ${wheel})
install(PROGRAMS $<TARGET_FILE:warpfuse> RENAME ${library_name} ${wheel})

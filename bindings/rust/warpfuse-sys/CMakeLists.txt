# The whole library as one static archive, for build.rs.
cmake_minimum_required(VERSION 3.22)
project(warpfuse_sys LANGUAGES C CXX)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
add_subdirectory(${root} warpfuse EXCLUDE_FROM_ALL)

add_library(warpfuse_archive STATIC $<TARGET_OBJECTS:warpfuse>)
add_dependencies(warpfuse_archive warpfuse)
set_target_properties(warpfuse_archive PROPERTIES LINKER_LANGUAGE CXX)

get_directory_property(targets DIRECTORY ${root} BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    target_sources(warpfuse_archive PRIVATE $<TARGET_OBJECTS:${target}>)
  endif()
endforeach()

# The libffi that was found, static or shared, under a name that build.rs knows.
cmake_path(GET FFI_LIBRARY EXTENSION LAST_ONLY kind)
file(CREATE_LINK ${FFI_LIBRARY} ${PROJECT_BINARY_DIR}/libwarpfuse_ffi${kind} SYMBOLIC)

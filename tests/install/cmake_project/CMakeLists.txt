# A user's project. tests/install/run copies the C example here, as main.c.
# It has every line of the CMake block in docs/c.md.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

find_package(warpfuse 99 QUIET)
if(warpfuse_FOUND)
  message(FATAL_ERROR "warpfuse ${warpfuse_VERSION} was accepted as version 99")
endif()

find_package(warpfuse 0.1 REQUIRED)
add_executable(main main.c)
target_link_libraries(main PRIVATE warpfuse::warpfuse)
target_link_libraries(main PRIVATE m)

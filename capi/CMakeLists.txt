include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_library(warpfuse SHARED ${sources})
add_library(warpfuse::warpfuse ALIAS warpfuse)
target_include_directories(warpfuse PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(warpfuse PRIVATE wf_runtime)
# Devices and kernels live as long as the process, so dlclose must not unmap their code.
target_link_options(warpfuse PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(warpfuse PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports})

install(TARGETS warpfuse EXPORT warpfuse
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT library)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
  DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/warpfuse COMPONENT library)

# For find_package. The library has no dependency to find, so its exported target is the whole file.
set(package DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/warpfuse COMPONENT library)
write_basic_package_version_file(warpfuseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT warpfuse NAMESPACE warpfuse:: FILE warpfuseConfig.cmake ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warpfuseConfigVersion.cmake ${package})

# For pkg-config. Its paths start from the file itself, so that the installed tree may be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE include_from_lib)
configure_file(warpfuse.pc.in warpfuse.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warpfuse.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

# What is installed besides the targets themselves, and CPack's packages. There are three components:
# engine (libruntime.so.N and rt), compiler (its library and worker) and dev (what a build needs).
include(CMakePackageConfigHelpers)
set(templates ${CMAKE_CURRENT_LIST_DIR}/package)

foreach(target runtime runtime_compiler rt rt-worker)
  if(TARGET ${target})
    target_link_libraries(${target} PRIVATE rt_portability)
  endif()
endforeach()

rt_install_library_licences(engine)
rt_install_licence(engine cli11 /usr/share/doc/libcli11-dev/copyright
                   /usr/share/licenses/cli11*/LICENSE)
rt_install_licence(engine level-zero /usr/share/doc/libze-dev/copyright
                   /usr/share/licenses/*level-zero*/LICENSE)
rt_install_own_licence(dev)
set(CPACK_COMPONENTS_ALL engine dev)
if(RT_BUILD_COMPILER)
  rt_install_library_licences(compiler)
  list(APPEND CPACK_COMPONENTS_ALL compiler)
endif()

# Both descriptions find the prefix from their own place, so that it can be moved.
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/libruntime)
configure_package_config_file(${templates}/libruntime-config.cmake.in package/libruntime-config.cmake
  INSTALL_DESTINATION ${cmake_folder} PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/libruntime-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(EXPORT libruntime NAMESPACE libruntime:: FILE libruntime-targets.cmake
        DESTINATION ${cmake_folder} COMPONENT dev)
install(FILES ${PROJECT_BINARY_DIR}/package/libruntime-config.cmake
              ${PROJECT_BINARY_DIR}/package/libruntime-config-version.cmake
        DESTINATION ${cmake_folder} COMPONENT dev)

set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${pkgconfig_folder}
           OUTPUT_VARIABLE pkgconfig_to_prefix)
foreach(folder BINDIR LIBDIR INCLUDEDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${folder} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE prefix_to_${folder})
endforeach()
configure_file(${templates}/libruntime.pc.in package/libruntime.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/libruntime.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT dev)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_VENDOR "The libruntime project")
set(CPACK_PACKAGE_CONTACT "The libruntime project")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENT_ENGINE_DESCRIPTION
    "The library and the rt command. Alone, they run modules that were saved as .rtm files.")
set(CPACK_COMPONENT_COMPILER_DESCRIPTION
    "The compiler, with its own MLIR and LLVM. With it, the library and rt take MLIR source.")
set(CPACK_COMPONENT_DEV_DESCRIPTION "The C and C++ headers, and the files for CMake and pkg-config.")

set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_PROJECT_CONFIG_FILE ${templates}/PerGenerator.cmake)
set(CPACK_PACKAGE_FILE_NAME libruntime-${PROJECT_VERSION})
foreach(component ${CPACK_COMPONENTS_ALL})
  string(TOUPPER ${component} upper)
  set(CPACK_ARCHIVE_${upper}_FILE_NAME
      libruntime-${component}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
endforeach()

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
# These are the limits that tools/packaging/portability.py holds the binaries to.
set(CPACK_DEBIAN_ENGINE_PACKAGE_DEPENDS
    "libc6 (>= 2.34), libgcc-s1, libstdc++6 (>= 11), zlib1g (>= 1:1.2.9)")
set(CPACK_DEBIAN_ENGINE_PACKAGE_SUGGESTS libruntime-compiler)
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "libruntime-engine (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libruntime-engine (= ${PROJECT_VERSION})")
file(CONFIGURE OUTPUT package/triggers CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT package/shlibs
     CONTENT "libruntime ${PROJECT_VERSION_MAJOR} libruntime-engine (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_ENGINE_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/triggers
                                              ${PROJECT_BINARY_DIR}/package/shlibs)
include(CPack)

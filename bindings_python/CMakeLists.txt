# The `libruntime` package: importable from <build>/python, and installed only into a wheel.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  set(needs "Python 3.10 or newer with its headers, numpy and nanobind (see Python_EXECUTABLE)")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs ${needs}")
  endif()
  message(STATUS "Skipping the Python package: it needs ${needs}")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/libruntime)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(python_core NB_DOMAIN libruntime NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(python_core PRIVATE runtime rt_portability Python::NumPy)
target_include_directories(python_core PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/libruntime
     libruntime/*.py libruntime/*.pyi libruntime/py.typed)
foreach(file ${files})
  set(original ${CMAKE_CURRENT_SOURCE_DIR}/libruntime/${file})
  add_custom_command(OUTPUT ${package}/${file} DEPENDS ${original}
                     COMMAND ${CMAKE_COMMAND} -E copy ${original} ${package}/${file} VERBATIM)
  list(APPEND copies ${package}/${file})
endforeach()
# A wheel's entry points, so that PyTorch finds the backend in the build tree too.
set(metadata ${PROJECT_BINARY_DIR}/python/libruntime.dist-info)
file(CONFIGURE OUTPUT ${metadata}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: libruntime\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
     CONTENT "[torch_dynamo_backends]\nlibruntime = libruntime._torch.backend:compile_graph\n")
add_custom_target(python_package ALL DEPENDS python_core ${copies})

if(NOT SKBUILD)
  return()
endif()

# In a wheel, the package's folder is also the prefix of the engine and the compiler.
set_target_properties(python_core PROPERTIES INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
install(TARGETS python_core COMPONENT python DESTINATION .)
install(FILES _libruntime_command.py COMPONENT python DESTINATION ${SKBUILD_PLATLIB_DIR})

rt_install_licence(python nanobind ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
# The extension holds inline functions from NumPy's headers.
file(REAL_PATH ${Python_NumPy_INCLUDE_DIRS}/../../.. site_packages)
rt_install_licence(python numpy ${site_packages}/numpy-*.dist-info/licenses/LICENSE.txt
                   ${site_packages}/numpy-*.dist-info/LICENSE.txt)
rt_install_header_licence(python robin-map ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h)

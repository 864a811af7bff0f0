find_package(CLI11 QUIET)
if(NOT CLI11_FOUND)
  message(FATAL_ERROR "CLI11 is missing: install libcli11-dev")
endif()

# Reading, printing and comparing values. It needs no libruntime.so, so that it can be fuzzed alone.
file(GLOB sources CONFIGURE_DEPENDS values/*.cpp formats/*.cpp)
add_library(rt_values STATIC ${sources})
target_include_directories(rt_values PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(rt_values PUBLIC rt_support PRIVATE ZLIB::ZLIB)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp flags/*.cpp io/*.cpp program/*.cpp)
add_executable(rt main.cpp ${sources})
target_link_libraries(rt PRIVATE rt_values runtime CLI11::CLI11)
# CLI11's templates take long to optimize, and run once.
set_source_files_properties(flags/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# One path for both trees: CMake pads a build path that it will rewrite with an empty entry, which
# makes the loader search the working directory.
set_target_properties(rt PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                    INSTALL_RPATH "$ORIGIN/${library_dir};$ORIGIN/../lib")
install(TARGETS rt)

# The importer for ONNX and torch-dialect IR, and the Python to try first in the build tree.
set(importer ${PROJECT_SOURCE_DIR}/bindings_python/libruntime/_importer)
set(copy ${PROJECT_BINARY_DIR}/share/libruntime/_importer)
file(GLOB scripts CONFIGURE_DEPENDS ${importer}/*.py)
add_custom_command(OUTPUT ${copy}/__main__.py DEPENDS ${scripts}
                   COMMAND ${CMAKE_COMMAND} -E copy_directory ${importer} ${copy}
                   COMMAND ${CMAKE_COMMAND} -E touch ${copy}/__main__.py VERBATIM)
add_custom_target(rt_importer DEPENDS ${copy}/__main__.py)
add_dependencies(rt rt_importer)
install(FILES ${scripts} DESTINATION share/libruntime/_importer)
set_property(SOURCE program/importer.cpp
             PROPERTY COMPILE_DEFINITIONS RT_BUILD_PYTHON="${Python_EXECUTABLE}")

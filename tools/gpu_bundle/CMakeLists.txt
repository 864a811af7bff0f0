# The bundle's timer. It has the device halves too, to time a peer by the same events.
add_executable(gpu-bench blas.cpp device_clock.cpp main.cpp
               ${PROJECT_BINARY_DIR}/backends/built_in_backends.cpp)
get_directory_property(device_halves DIRECTORY ${PROJECT_SOURCE_DIR}/backends BUILDSYSTEM_TARGETS)
list(FILTER device_halves INCLUDE REGEX "^rt_backend_")
target_link_libraries(gpu-bench PRIVATE ${device_halves} rt_values runtime rt_portability ${CMAKE_DL_LIBS})
target_compile_options(gpu-bench PRIVATE -O0)
set_target_properties(gpu-bench PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")

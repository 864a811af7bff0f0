# Stand-ins for GPUs, below the vendors' APIs. tests/with-test-gpus finds them here.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-gpus)

add_subdirectory(hip)
add_subdirectory(level_zero)
add_subdirectory(opencl)

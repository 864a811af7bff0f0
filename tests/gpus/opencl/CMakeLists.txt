add_library(test_opencl_layer MODULE layer.cpp)
target_link_libraries(test_opencl_layer PRIVATE test_gpus_common)

# The example, built in the tree for the conformance suite.
set(RT_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/opencl_plugin opencl_plugin)

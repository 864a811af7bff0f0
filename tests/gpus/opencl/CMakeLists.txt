add_library(test_opencl_layer MODULE layer.cpp ../controls.cpp)
target_include_directories(test_opencl_layer SYSTEM PRIVATE ${RT_OPENCL_INCLUDE_DIR})
target_compile_definitions(test_opencl_layer PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_compile_options(test_opencl_layer PRIVATE -O0)

# The example, built in the tree for the conformance suite.
set(RT_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/opencl_plugin opencl_plugin)

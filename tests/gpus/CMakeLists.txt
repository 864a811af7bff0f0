# Stand-ins for GPUs, below the vendors' APIs. tests/with-test-gpus finds them here.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-gpus)

find_path(RT_OPENCL_INCLUDE_DIR CL/cl_icd.h)
find_path(RT_SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp)
if(NOT RT_OPENCL_INCLUDE_DIR OR NOT RT_SPIRV_INCLUDE_DIR)
  message(FATAL_ERROR "The test GPUs need opencl-c-headers and spirv-headers: install them, "
                      "or set RT_BUILD_TESTS=OFF")
endif()

# What the two doubles over PoCL share.
add_library(test_gpus_common OBJECT control_state.cpp failures.cpp old_pocl/with_spirv.cpp)
target_include_directories(test_gpus_common SYSTEM PUBLIC ${RT_OPENCL_INCLUDE_DIR})
target_compile_definitions(test_gpus_common PUBLIC CL_TARGET_OPENCL_VERSION=300)
target_compile_options(test_gpus_common PUBLIC -O0)

add_subdirectory(blas)
add_subdirectory(cuda)
add_subdirectory(hip)
add_subdirectory(level_zero)
add_subdirectory(opencl)

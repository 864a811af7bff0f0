# Builds alone: cmake -B build -DCMAKE_PREFIX_PATH=<where libruntime is installed>
cmake_minimum_required(VERSION 3.25)
project(rt_opencl LANGUAGES C)

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
# A plugin needs our headers, and none of our libraries.
find_path(RT_INCLUDE_DIR runtime/backend.h REQUIRED)

add_library(rt_opencl MODULE devices.c events.c kernels.c plugin.c)
target_include_directories(rt_opencl PRIVATE ${RT_INCLUDE_DIR})
target_compile_definitions(rt_opencl PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(rt_opencl PRIVATE OpenCL::OpenCL Threads::Threads)
set_target_properties(rt_opencl PROPERTIES C_STANDARD 99 C_VISIBILITY_PRESET hidden)

# A libcuda whose two devices interpret PTX.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
add_library(test_cuda MODULE ${sources} ../device_memory.cpp ../failures.cpp)
set_target_properties(test_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_link_options(test_cuda PRIVATE LINKER:-soname,libcuda.so.1)
target_compile_options(test_cuda PRIVATE -O2 -fwrapv -ffp-contract=off -fno-math-errno
                       -fno-sanitize=all)
set_source_files_properties(device_api.cpp driver.cpp module_api.cpp stream_api.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
rt_export_only(test_cuda "cu*; rt_test_gpu_*")

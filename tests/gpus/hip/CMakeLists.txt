# A libamdhip64 whose two devices interpret gfx942 machine code.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_hip MODULE ${sources} ../device_memory.cpp ../failures.cpp)
set_target_properties(test_hip PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.7
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-gpus)
target_link_libraries(test_hip PRIVATE rt_llvm)
target_compile_options(test_hip PRIVATE -O2 -ffp-contract=off -fno-math-errno -fno-sanitize=all)
set_source_files_properties(code_object.cpp decode.cpp hip_api.cpp PROPERTIES COMPILE_OPTIONS -O0)
rt_export_only(test_hip "hip*; rt_test_gpu_*")

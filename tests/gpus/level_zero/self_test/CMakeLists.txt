add_custom_command(OUTPUT add.spv DEPENDS add.ll
                   COMMAND ${RT_LLVM_TOOLS_DIR}/llc -filetype=obj ${CMAKE_CURRENT_SOURCE_DIR}/add.ll -o add.spv)
add_executable(level_zero_tests driver_test.cpp add.spv)
target_link_libraries(level_zero_tests PRIVATE rt_backend_level_zero rt_support GTest::gtest_main)
target_compile_options(level_zero_tests PRIVATE -O0)
set_target_properties(level_zero_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(level_zero_tests test_level_zero)

add_test(NAME gpus/level_zero
         COMMAND ${PROJECT_SOURCE_DIR}/tests/with-test-gpus $<TARGET_FILE:level_zero_tests>)
set_tests_properties(gpus/level_zero PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "has no PoCL"
                     ENVIRONMENT RT_BUILD_DIR=${PROJECT_BINARY_DIR})

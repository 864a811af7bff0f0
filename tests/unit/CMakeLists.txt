# The real worker around a compiler that does what its source says: crash, hang, print...
set(mock_folder ${CMAKE_CURRENT_BINARY_DIR}/mock)
file(GLOB worker_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/compiler/service/*.cpp)
add_library(mock_service OBJECT ${worker_sources})
target_link_libraries(mock_service PRIVATE rt_artifact rt_llvm)
add_library(mock_compiler MODULE mock_compiler.cpp)
target_link_libraries(mock_compiler PRIVATE mock_service rt_artifact rt_llvm)
rt_export_only(mock_compiler "rt_compiler_*")
set_target_properties(mock_compiler PROPERTIES OUTPUT_NAME runtime_compiler
                      LIBRARY_OUTPUT_DIRECTORY ${mock_folder})

add_executable(mock_worker ${PROJECT_SOURCE_DIR}/tools/rt-worker/main.cpp)
target_link_libraries(mock_worker PRIVATE rt_artifact ${CMAKE_DL_LIBS})
set_target_properties(mock_worker PROPERTIES OUTPUT_NAME rt-worker
                      RUNTIME_OUTPUT_DIRECTORY ${mock_folder})
# Their sources are linted with the real targets.
set_target_properties(mock_service mock_worker PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${tests})
target_link_libraries(unit_tests PRIVATE rt_engine GTest::gmock GTest::gtest_main)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# GoogleTest's macros take long to optimize, and run once.
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(unit_tests mock_compiler mock_worker)
gtest_discover_tests(unit_tests TEST_PREFIX unit/ DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

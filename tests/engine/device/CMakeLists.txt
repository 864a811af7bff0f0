# The device layer, with no compiler and no vendor.
add_library(mock_backend MODULE mock_backend.c)
add_library(trampoline OBJECT trampoline.c)
target_compile_options(trampoline PRIVATE -fno-sanitize=all)
target_include_directories(mock_backend PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(mock_backend PRIVATE -Wno-unused-parameter)

add_executable(device_tests device_test.cpp enqueue_test.cpp)
target_precompile_headers(device_tests PRIVATE fixture.h)
target_compile_definitions(device_tests PRIVATE MOCK_BACKEND="$<TARGET_FILE:mock_backend>"
                                                TRAMPOLINE="$<TARGET_OBJECTS:trampoline>")
target_link_libraries(device_tests PRIVATE runtime rt_artifact GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(device_tests mock_backend trampoline)
gtest_discover_tests(device_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS engine)

# These tests spend their time in the library, so optimizing them would only slow the build.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(host_library MODULE host_library.c)
target_include_directories(host_library PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(host_library PRIVATE m)

# Through libruntime.so, as a host uses it.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(engine_tests ${sources})
target_link_libraries(engine_tests PRIVATE runtime rt_artifact GTest::gmock GTest::gtest_main)
target_precompile_headers(engine_tests PRIVATE harness.h)
add_dependencies(engine_tests host_library)

# The parts that are hard to reach from outside.
file(GLOB sources CONFIGURE_DEPENDS parts/*.cpp)
add_executable(engine_part_tests ${sources})
target_link_libraries(engine_part_tests PRIVATE rt_engine GTest::gtest_main)

foreach(program c_abi_test call_from_c sparse_test)
  add_executable(${program} ${program}.c)
  set_target_properties(${program} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${program} PRIVATE -pedantic-errors)
  target_link_libraries(${program} PRIVATE runtime m)
endforeach()

if(TARGET rt-worker)
  add_dependencies(engine_tests rt-worker)
  add_dependencies(c_abi_test rt-worker)
  add_dependencies(sparse_test rt-worker)
endif()

gtest_discover_tests(engine_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS engine)
gtest_discover_tests(engine_part_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS engine)
add_test(NAME c_abi_test
         COMMAND c_abi_test ${PROJECT_SOURCE_DIR}/tests/workloads/conv1d_transposed_unranked.mlir)
add_test(NAME sparse_test COMMAND sparse_test sparse_softmax.mlir sparse_spmm_csr.mlir
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/workloads)
set_tests_properties(c_abi_test sparse_test PROPERTIES LABELS engine)

add_subdirectory(device)
add_subdirectory(plugin)

if(NOT RT_BUILD_TESTS)
  return()
endif()

find_package(GTest QUIET)
if(NOT GTest_FOUND OR NOT TARGET GTest::gmock)
  message(FATAL_ERROR "GoogleTest is missing: install libgtest-dev and libgmock-dev, "
                      "or set RT_BUILD_TESTS=OFF")
endif()
include(GoogleTest)

add_subdirectory(unit)
add_subdirectory(engine)
add_subdirectory(fuzz)

if(NOT RT_BUILD_COMPILER)
  return()
endif()

# The stand-ins for GPUs come first, then every other folder that has a list of its own.
add_subdirectory(gpus)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_ITEM folders unit engine fuzz gpus)
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()

find_package(Python QUIET COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import lit, pytest"
                RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
if(NOT missing EQUAL 0 OR NOT TARGET python_package)
  message(WARNING "Only the C and C++ tests will run. The others need a Python with the packages "
                  "in requirements.txt: set Python_EXECUTABLE")
  return()
endif()

add_test(NAME lit COMMAND ${Python_EXECUTABLE} -c "import lit.main; lit.main.main()"
         --succinct --verbose -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${RT_LLVM_TOOLS_DIR}
         ${CMAKE_CURRENT_SOURCE_DIR}/lit)
set_tests_properties(lit PROPERTIES LABELS lit)

# One test for each file, so that ctest can run them side by side.
set(environment
    PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python
    PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
    RT_BUILD_DIR=set:${PROJECT_BINARY_DIR})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(file ${files})
  cmake_path(GET file PARENT_PATH folder)
  set(launcher "")
  if(folder MATCHES "^(gpu|frontends|compat|docs)$")
    set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/with-test-gpus)
  endif()
  add_test(NAME ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${launcher} ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider tests/${file})
  set_tests_properties(${file} PROPERTIES LABELS ${folder} ENVIRONMENT_MODIFICATION "${environment}")
endforeach()

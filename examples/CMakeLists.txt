# Also builds alone: cmake -B build -DCMAKE_PREFIX_PATH=<where libruntime is installed>
cmake_minimum_required(VERSION 3.25)
project(libruntime_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_CXX_STANDARD 17)
  find_package(libruntime REQUIRED COMPONENTS compiler)
endif()

foreach(source classify.c demo.c host_function.c minimal.c checked_calls.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE libruntime::runtime)
  target_compile_options(${name} PRIVATE -Wpedantic)
  set_target_properties(${name} PROPERTIES C_EXTENSIONS OFF BUILD_RPATH_USE_ORIGIN ON)
endforeach()

# cmake -B build -DCMAKE_PREFIX_PATH=<where libruntime is installed>
cmake_minimum_required(VERSION 3.25)
project(own_mlir LANGUAGES C CXX)

find_package(libruntime REQUIRED COMPONENTS compiler)
# The host's MLIR is its own affair: libruntime's is hidden, and only bytes pass between the two.
find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22)

add_executable(own_mlir main.cpp)
target_compile_features(own_mlir PRIVATE cxx_std_17)
target_include_directories(own_mlir SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(own_mlir PRIVATE MLIR LLVM libruntime::runtime)

# Compiles a model while the program is built. Its users then need the engine, and no compiler.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=<where libruntime is installed> && cmake --build build
#   build/predict build/model.rtm 1 2 3 4
cmake_minimum_required(VERSION 3.25)
project(ship_model LANGUAGES C)

find_package(libruntime REQUIRED COMPONENTS compiler)

# One file for old and new CPUs: the engine loads the best variant that the machine can run.
add_custom_command(OUTPUT model.rtm DEPENDS model.mlir VERBATIM
  COMMAND libruntime::rt compile ${CMAKE_CURRENT_SOURCE_DIR}/model.mlir -o model.rtm
          --target cpu:x86-64 --target cpu:x86-64-v3 --target cpu:x86-64-v4)

add_executable(predict predict.c model.rtm)
target_link_libraries(predict PRIVATE libruntime::runtime)

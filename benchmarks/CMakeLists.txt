# The benchmark's own programs. Only `make bench` builds them, through the target bench-programs.
find_package(benchmark QUIET)
if(NOT RT_BUILD_COMPILER OR NOT benchmark_FOUND)
  return()
endif()
add_custom_target(bench-programs)

# A program with stock MLIR and its ExecutionEngine, from the distribution's shared libraries.
function(rt_add_stock_program name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} SYSTEM PRIVATE ${RT_LLVM_INCLUDE_DIR})
  target_link_directories(${name} PRIVATE ${RT_LLVM_LIBRARY_DIR})
  target_link_libraries(${name} PRIVATE -lMLIRExecutionEngineShared -lMLIR -lLLVM ${ARGN})
  add_dependencies(bench-programs ${name})
endfunction()

rt_add_stock_program(bench-calls calls/from_c.cpp runtime benchmark::benchmark)
rt_add_stock_program(bench-stock-compile compile_costs/stock_compile.cpp)

# Included by tests/backends. The interpreter knows no calls, so the kernels are inlined first.
rt_conformance_kernels(kernels.ptx ${CMAKE_CURRENT_LIST_DIR}/positions_ptx.ll ptx_kernel
  COMMAND ${RT_LLVM_TOOLS_DIR}/opt -O1 kernels.ptx.ll -o kernels.ptx.bc
  COMMAND ${RT_LLVM_TOOLS_DIR}/llc -mcpu=sm_70 kernels.ptx.bc -o kernels.ptx)
target_sources(backend_conformance PRIVATE ${CMAKE_CURRENT_LIST_DIR}/vendor_test.cpp)
target_link_libraries(backend_conformance PRIVATE GTest::gmock)
rt_conformance_test(cuda $<TARGET_FILE:test_cuda>)

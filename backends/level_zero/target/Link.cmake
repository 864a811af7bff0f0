# The size of the object that back_end_state.cpp resets, whose type has no installed header. It is 0
# for an LLVM that no longer has the object.
execute_process(COMMAND ${RT_LLVM_TOOLS_DIR}/llvm-nm --print-size --defined-only --radix=d
                        ${RT_LLVM_LIBRARY_DIR}/libLLVMSPIRVCodeGen.a
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
set(state_bytes 0)
if(symbols MATCHES " 0*([0-9]+) [BD] _ZN4llvm19SPIRVModuleAnalysis3MAIE\n")
  set(state_bytes ${CMAKE_MATCH_1})
endif()
file(CONFIGURE OUTPUT spirv_state_size.h CONTENT "#define RT_SPIRV_STATE_BYTES ${state_bytes}\n")

if(NOT RT_BUILD_COMPILER)
  return()
endif()

file(GLOB mlir_archives ${RT_LLVM_LIBRARY_DIR}/libMLIR*.a)
list(FILTER mlir_archives EXCLUDE REGEX "libMLIRCAPI")
if(NOT mlir_archives OR NOT EXISTS ${RT_LLVM_TOOLS_DIR}/mlir-tblgen)
  message(FATAL_ERROR "MLIR 22 is missing: install libmlir-22-dev and mlir-22-tools")
endif()

set(definitions ${CMAKE_CURRENT_SOURCE_DIR}/dialect/rt_ops.td)
function(rt_tablegen output generator)
  add_custom_command(OUTPUT ${output} DEPENDS ${definitions} VERBATIM
    COMMAND ${RT_LLVM_TOOLS_DIR}/mlir-tblgen ${generator} -I${RT_LLVM_INCLUDE_DIR} ${definitions}
            --write-if-changed -o ${output})
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()
rt_tablegen(rt_dialect.h.inc -gen-dialect-decls)
rt_tablegen(rt_dialect.cpp.inc -gen-dialect-defs)
rt_tablegen(rt_ops.h.inc -gen-op-decls)
rt_tablegen(rt_ops.cpp.inc -gen-op-defs)
set(definitions ${CMAKE_CURRENT_SOURCE_DIR}/driver/versions/retired_ops.td)
rt_tablegen(retired_ops.h.inc -gen-op-decls)
rt_tablegen(retired_ops.cpp.inc -gen-op-defs)
set(definitions ${CMAKE_CURRENT_SOURCE_DIR}/tm_tensor/tm_tensor_ops.td)
rt_tablegen(tm_tensor_dialect.h.inc -gen-dialect-decls)
rt_tablegen(tm_tensor_dialect.cpp.inc -gen-dialect-defs)
rt_tablegen(tm_tensor_ops.h.inc -gen-op-decls)
rt_tablegen(tm_tensor_ops.cpp.inc -gen-op-defs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(runtime_compiler SHARED ${sources} ${generated})
target_include_directories(runtime_compiler SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(runtime_compiler PRIVATE rt_artifact "$<LINK_GROUP:RESCAN,${mlir_archives}>" rt_llvm)
rt_export_only(runtime_compiler "rt_compiler_*")
# llvm::outs() and llvm::errs() lead to driver/captured_output.cpp.
target_link_options(runtime_compiler PRIVATE LINKER:--wrap=_ZN4llvm4outsEv,--wrap=_ZN4llvm4errsEv)

# A compile spends its time in MLIR's and LLVM's archives, so more than -O1 here only slows the build.
set(RT_COMPILER_OPTIMIZATION -O1 CACHE STRING "The optimization flag for the compiler's own code")
target_compile_options(runtime_compiler PRIVATE ${RT_COMPILER_OPTIMIZATION}
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
target_precompile_headers(runtime_compiler PRIVATE precompiled.h)

# Most of a file's time, in the compiler and in clang-tidy, goes to MLIR's templates, which the files of
# a folder can share. File-local names must then differ within the folder.
set(RT_SPLIT_FOLDERS "" CACHE STRING "Folders to compile file by file all the same, while you edit them")
if(RT_UNITY_BUILD)
  set_target_properties(runtime_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^[^/]+" folder ${path})
    if(folder IN_LIST RT_SPLIT_FOLDERS)
      continue()
    endif()
    # The namespaces llvm and mlir have names in common, so the files that open llvm go together.
    file(STRINGS ${source} opens_llvm REGEX "^using namespace llvm;")
    if(opens_llvm)
      string(APPEND folder _llvm)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endif()

include(${PROJECT_SOURCE_DIR}/backends/Targets.cmake)

install(TARGETS runtime_compiler COMPONENT compiler)

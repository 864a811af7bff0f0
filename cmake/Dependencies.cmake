# LLVM and MLIR 22, as static archives. Debian's CMake targets would pull in the shared libLLVM, whose
# symbols clash with the LLVM of PyTorch, JAX or Numba, so the archives are named directly.
find_program(RT_LLVM_CONFIG NAMES llvm-config-22)
if(NOT RT_LLVM_CONFIG)
  message(FATAL_ERROR "LLVM 22 is missing: install llvm-22-dev, or set RT_LLVM_CONFIG")
endif()

function(rt_ask_llvm out)
  execute_process(COMMAND ${RT_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${out} ${answer} PARENT_SCOPE)
endfunction()

rt_ask_llvm(RT_LLVM_VERSION --version)
rt_ask_llvm(RT_LLVM_INCLUDE_DIR --includedir)
rt_ask_llvm(RT_LLVM_LIBRARY_DIR --libdir)
rt_ask_llvm(RT_LLVM_TOOLS_DIR --bindir)

find_package(Threads REQUIRED)
find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "zlib is missing: install zlib1g-dev")
endif()
# The archive, since a manylinux system need not have the shared library.
find_library(RT_ZSTD_LIBRARY NAMES libzstd.a zstd)
if(NOT RT_ZSTD_LIBRARY)
  message(FATAL_ERROR "zstd is missing: install libzstd-dev")
endif()

# Links every archive that `target` turns out to need.
file(GLOB llvm_archives ${RT_LLVM_LIBRARY_DIR}/libLLVM*.a)
if(NOT llvm_archives)
  message(FATAL_ERROR "LLVM 22's static libraries are missing: install llvm-22-dev")
endif()
add_library(rt_llvm INTERFACE)
target_include_directories(rt_llvm SYSTEM INTERFACE ${RT_LLVM_INCLUDE_DIR})
target_link_libraries(rt_llvm INTERFACE "$<LINK_GROUP:RESCAN,${llvm_archives}>"
                      ZLIB::ZLIB ${RT_ZSTD_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# lld links the compiler library nine times as fast as GNU ld.
if(EXISTS ${RT_LLVM_TOOLS_DIR}/ld.lld)
  add_link_options(-B${RT_LLVM_TOOLS_DIR} -fuse-ld=lld)
endif()

find_program(RT_CCACHE ccache)
if(RT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${RT_CCACHE})
endif()

# Makes `target` export only the symbols that match `pattern`. It also gets a build id, by which
# the disk cache tells one compiler from another.
function(rt_export_only target pattern)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:--gc-sections
                      LINKER:--build-id)
  if(NOT RT_SANITIZE) # a sanitizer's own symbols come from the program
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

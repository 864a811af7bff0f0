# What a build that pip started settles before project(): whether it can take the libraries and tools
# from a build that is there already, and which compiler to use. Sets `reused_build` if it can.
set(RT_REUSE_BUILD ${CMAKE_CURRENT_SOURCE_DIR}/build CACHE PATH
    "A release build of these sources, whose libraries and tools go into the wheel")

set(reused_build "")
if(EXISTS ${RT_REUSE_BUILD}/CMakeCache.txt AND EXISTS ${RT_REUSE_BUILD}/cmake_install.cmake)
  load_cache(${RT_REUSE_BUILD} READ_WITH_PREFIX its_ CMAKE_HOME_DIRECTORY CMAKE_BUILD_TYPE
             CMAKE_COMMAND CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_INSTALL_BINDIR
             CMAKE_INSTALL_LIBDIR RT_BUILD_COMPILER RT_LLVM_CONFIG RT_SANITIZE SKBUILD)
  file(REAL_PATH "${its_CMAKE_HOME_DIRECTORY}" its_sources)
  file(REAL_PATH ${CMAKE_CURRENT_SOURCE_DIR} our_sources)
  if(its_sources STREQUAL our_sources AND its_CMAKE_BUILD_TYPE STREQUAL "Release"
     AND its_CMAKE_INSTALL_BINDIR STREQUAL "bin" AND NOT IS_ABSOLUTE "${its_CMAKE_INSTALL_LIBDIR}"
     AND its_RT_BUILD_COMPILER AND NOT its_RT_SANITIZE AND NOT its_SKBUILD)
    set(reused_build ${RT_REUSE_BUILD})
  endif()
endif()

if(reused_build)
  message(STATUS "Taking the libraries and tools from ${reused_build}")
  foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER RT_LLVM_CONFIG)
    set(${name} ${its_${name}} CACHE STRING "")
  endforeach()
  set(CMAKE_INSTALL_LIBDIR ${its_CMAKE_INSTALL_LIBDIR})
  return()
endif()

find_program(RT_LLVM_CONFIG NAMES llvm-config-22)
if(NOT RT_LLVM_CONFIG)
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/build_packages.txt packages)
  list(JOIN packages " " packages)
  message(FATAL_ERROR
    "Building libruntime needs LLVM and MLIR 22, and there is no llvm-config-22. "
    "On Debian 12, run 'make build-packages' in a clone, or with the suite bookworm-security:\n"
    "  sudo apt-get install ${packages}\n"
    "Elsewhere, name an LLVM 22 that has its static libraries:\n"
    "  pip install --config-settings cmake.define.RT_LLVM_CONFIG=/path/to/llvm-config ...\n"
    "A wheel from 'make wheel' needs none of this.")
endif()

# pip would choose the compiler that built Python, which takes far longer over MLIR's headers.
find_program(RT_CLANG clang-22)
find_program(RT_CLANGXX clang++-22)
if(RT_CLANG AND RT_CLANGXX AND NOT DEFINED CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER ${RT_CLANG})
  set(CMAKE_CXX_COMPILER ${RT_CLANGXX})
endif()

# Each component carries our licence, and those of the code that is linked into its binaries. The texts
# are the ones that came with that code.
function(rt_licence_folder out component)
  set(${out} ${CMAKE_INSTALL_DATAROOTDIR}/doc/libruntime-${component} PARENT_SCOPE)
endfunction()

# Installs, as `name`, the first file that one of the patterns after it finds.
function(rt_install_licence component name)
  foreach(pattern ${ARGN})
    file(GLOB found ${pattern})
    if(found)
      list(GET found 0 found)
      file(REAL_PATH ${found} found)
      rt_licence_folder(folder ${component})
      install(FILES ${found} DESTINATION ${folder}/licences RENAME ${name} COMPONENT ${component})
      return()
    endif()
  endforeach()
  message(WARNING "The licence of ${name} is not on this machine. If you pass the component "
                  "'${component}' on, add it.")
endfunction()

# For code whose licence is only in the comments at the top of `header`.
function(rt_install_header_licence component name header)
  set(notice ${PROJECT_BINARY_DIR}/package/licences/${name})
  if(EXISTS ${header})
    file(READ ${header} text)
    string(FIND "${text}" "\n#" end)
    string(SUBSTRING "${text}" 0 ${end} text)
    file(WRITE ${notice} "${text}\n")
  endif()
  rt_install_licence(${component} ${name} ${notice})
endfunction()

function(rt_install_own_licence component)
  rt_licence_folder(folder ${component})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${folder} RENAME copyright
          COMPONENT ${component})
endfunction()

# For the engine and the compiler, which link the same archives.
function(rt_install_library_licences component)
  rt_install_own_licence(${component})
  rt_install_licence(${component} llvm /usr/share/doc/llvm-22-dev/copyright
                     /usr/share/licenses/llvm*/LICENSE.TXT)
  # LLVM's own list leaves these two out.
  rt_install_header_licence(${component} xxhash ${RT_LLVM_INCLUDE_DIR}/llvm/Support/xxhash.h)
  rt_install_header_licence(${component} unicode ${RT_LLVM_INCLUDE_DIR}/llvm/Support/ConvertUTF.h)
  rt_install_licence(${component} zstd /usr/share/doc/libzstd-dev/copyright
                     /usr/share/licenses/*zstd/LICENSE)
  rt_install_licence(${component} libdeflate /usr/share/doc/libdeflate-dev/copyright
                     /usr/share/licenses/libdeflate*/COPYING)
  rt_install_licence(${component} libgcc /usr/share/doc/libgcc-s1/copyright
                     /usr/share/licenses/libgcc/COPYING.RUNTIME)
endfunction()

# A host that opens the library with dlopen. A sanitizer's runtime cannot be loaded that way.
if(RT_SANITIZE OR NOT TARGET rt-worker)
  return()
endif()

function(rt_plugin_host target)
  add_executable(${target} plugin_host.c)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE ${ARGN})
  add_dependencies(${target} runtime rt-worker)
endfunction()

function(rt_plugin_test name host)
  add_test(NAME plugin/${name} COMMAND ${host} $<TARGET_FILE:runtime> ${ARGN})
  set_tests_properties(plugin/${name} PROPERTIES LABELS engine)
endfunction()

rt_plugin_host(plugin_host)
rt_plugin_test(reopen plugin_host reopen process)
rt_plugin_test(reopen_without_worker plugin_host reopen none)

# Ours, as a shared library, and any other version that is installed.
file(GLOB others /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libLLVM-[0-9][0-9].so.1)
file(GLOB same ${RT_LLVM_LIBRARY_DIR}/libLLVM.so)
foreach(llvm ${others} ${same})
  get_filename_component(name ${llvm} NAME_WE)
  rt_plugin_test(beside_${name} plugin_host llvm ${llvm})
  rt_plugin_host(plugin_host_${name} -Wl,--no-as-needed ${llvm})
  rt_plugin_test(linked_to_${name} plugin_host_${name} llvm linked)
endforeach()

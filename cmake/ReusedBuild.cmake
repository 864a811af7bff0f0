# Stands in for the libraries and tools, with those of `reused_build`: see PipSetup.cmake.
set(library ${reused_build}/lib/libruntime.so.${PROJECT_VERSION_MAJOR})

# pip's variables would lead that build's Python to packages that are soon removed.
add_custom_target(update_reused_build ALL BYPRODUCTS ${library} USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE
          ${its_CMAKE_COMMAND} --build ${reused_build} --target runtime rt rt-worker)

add_library(runtime SHARED IMPORTED)
set_target_properties(runtime PROPERTIES IMPORTED_LOCATION ${library}
                      IMPORTED_SONAME libruntime.so.${PROJECT_VERSION_MAJOR})
add_dependencies(runtime update_reused_build)

foreach(component engine compiler)
  install(CODE "block()\n  include([[${reused_build}/cmake_install.cmake]])\nendblock()"
          COMPONENT ${component})
endforeach()

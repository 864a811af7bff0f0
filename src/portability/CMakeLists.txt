# Every binary that is shipped links rt_portability. tools/packaging/portability.py checks the result.
add_library(rt_older_libraries OBJECT older_libraries.cpp)

add_library(rt_portability INTERFACE)
target_link_libraries(rt_portability INTERFACE $<TARGET_OBJECTS:rt_older_libraries>)
add_dependencies(rt_portability rt_older_libraries)
foreach(symbol arc4random hypot hypotf _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
  target_link_options(rt_portability INTERFACE LINKER:--wrap=${symbol})
endforeach()
# The helpers for f16 are new in GCC 12's libgcc_s, so all helpers come from the archive.
target_link_libraries(rt_portability INTERFACE -lgcc)

add_executable(rt-worker main.cpp)
target_link_libraries(rt-worker PRIVATE rt_artifact ${CMAKE_DL_LIBS})
add_dependencies(rt-worker runtime_compiler)
install(TARGETS rt-worker COMPONENT compiler)

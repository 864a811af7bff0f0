if(RT_BUILD_COMPILER)
  add_subdirectory(rt-worker)
endif()
add_subdirectory(rt)

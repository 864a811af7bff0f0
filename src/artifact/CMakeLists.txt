file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rt_artifact STATIC ${sources})
target_link_libraries(rt_artifact PUBLIC rt_support PRIVATE ZLIB::ZLIB)

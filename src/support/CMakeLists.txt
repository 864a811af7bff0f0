file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rt_support STATIC ${sources})
target_include_directories(rt_support PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

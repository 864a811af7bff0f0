# Its CRC-32 is three times as fast as zlib's, which shows when a large model is loaded.
find_library(RT_DEFLATE NAMES libdeflate.a deflate)
if(NOT RT_DEFLATE)
  message(FATAL_ERROR "libdeflate is missing: install libdeflate-dev")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rt_artifact STATIC ${sources})
target_link_libraries(rt_artifact PUBLIC rt_support PRIVATE ${RT_DEFLATE})

set(RT_SANITIZE "" CACHE STRING "What to pass to -fsanitize: address,undefined or thread")
option(RT_FUZZ "Link the targets in tests/fuzz with libFuzzer" OFF)

if(RT_SANITIZE)
  add_compile_options(-fsanitize=${RT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RT_SANITIZE})
endif()

if(RT_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "RT_FUZZ needs clang: set CMAKE_CXX_COMPILER")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

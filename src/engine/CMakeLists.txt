file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(rt_engine STATIC ${sources})
target_link_libraries(rt_engine PUBLIC rt_artifact PRIVATE rt_llvm)

# LLVM's inline allocators poison memory under a sanitizer, and its archives would never unpoison it.
set_source_files_properties(loader/linker.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

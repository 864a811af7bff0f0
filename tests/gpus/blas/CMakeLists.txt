# A cuBLAS and a rocBLAS for the GPU bundle, which must not meet the real ones on a test GPU.
foreach(library cublas.so.13 rocblas.so.5)
  string(REGEX MATCH "^([a-z]+)(.*)" parts ${library})
  add_library(test_${CMAKE_MATCH_1} MODULE $<TARGET_OBJECTS:test_blas>)
  set_target_properties(test_${CMAKE_MATCH_1} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1}
                        SUFFIX ${CMAKE_MATCH_2})
endforeach()
add_library(test_blas OBJECT blas.cpp)
target_compile_options(test_blas PRIVATE -O1)

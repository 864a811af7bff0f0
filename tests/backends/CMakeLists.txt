# One suite for every backend's table. Its kernels come from LLVM's own tools, not from our compiler.
function(rt_conformance_kernels format convention)
  file(READ positions_${format}.ll positions)
  file(READ kernels.ll kernels)
  string(REPLACE "define void" "define ${convention} void" kernels "${kernels}")
  file(CONFIGURE OUTPUT ${format}.ll CONTENT "\${positions}\${kernels}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS positions_${format}.ll kernels.ll)
  add_custom_command(OUTPUT kernels.${format} DEPENDS ${format}.ll ${ARGN})
endfunction()

set(llc ${RT_LLVM_TOOLS_DIR}/llc -filetype=obj)
rt_conformance_kernels(hsaco amdgpu_kernel COMMAND ${llc} -mcpu=gfx942 hsaco.ll -o hsaco.o
                       COMMAND ${RT_LLVM_TOOLS_DIR}/ld.lld -shared hsaco.o -o kernels.hsaco)
rt_conformance_kernels(spirv spir_kernel COMMAND ${llc} -O0 spirv.ll -o kernels.spirv)

add_executable(backend_conformance conformance_test.cpp kernels.hsaco kernels.spirv)
set_target_properties(backend_conformance PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(backend_conformance PRIVATE -O0)
target_link_libraries(backend_conformance PRIVATE rt_backend_rocm rt_backend_level_zero rt_support
                      GTest::gtest ${CMAKE_DL_LIBS})

function(rt_conformance_test backend)
  add_test(NAME conformance.${backend} COMMAND ${PROJECT_SOURCE_DIR}/tests/with-test-gpus
           $<TARGET_FILE:backend_conformance> ${backend} ${ARGN})
  set_tests_properties(conformance.${backend} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
                       ENVIRONMENT RT_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

rt_conformance_test(rocm $<TARGET_FILE:test_hip>)
rt_conformance_test(level_zero $<TARGET_FILE:test_level_zero>)
rt_conformance_test(opencl $<TARGET_FILE:test_opencl_layer> $<TARGET_FILE:rt_opencl>)

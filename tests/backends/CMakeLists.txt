# One suite for every backend's table. Its kernels come from LLVM's own tools, not from our compiler.
add_executable(backend_conformance main.cpp conformance_test.cpp asynchronous_test.cpp
               vendor_test.cpp ${PROJECT_BINARY_DIR}/backends/built_in_backends.cpp)
set_target_properties(backend_conformance PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(backend_conformance PRIVATE -O0)
target_include_directories(backend_conformance PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(backend_conformance SYSTEM PRIVATE ${RT_LEVEL_ZERO_INCLUDE_DIR})
get_directory_property(device_halves DIRECTORY ${PROJECT_SOURCE_DIR}/backends BUILDSYSTEM_TARGETS)
list(FILTER device_halves INCLUDE REGEX "^rt_backend_")
target_link_libraries(backend_conformance PRIVATE ${device_halves} rt_support rt_portability GTest::gtest
                      ${CMAKE_DL_LIBS})

# Makes `image` by the commands that follow, from `<image>.ll`: kernels.ll after `positions`.
function(rt_conformance_kernels image positions convention)
  set(shared ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels.ll)
  file(READ ${positions} prelude)
  file(READ ${shared} kernels)
  string(REPLACE "define void" "define ${convention} void" kernels "${kernels}")
  file(CONFIGURE OUTPUT ${image}.ll CONTENT "\${prelude}\${kernels}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${positions} ${shared})
  add_custom_command(OUTPUT ${image} DEPENDS ${image}.ll ${ARGN})
  target_sources(backend_conformance PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${image})
endfunction()

function(rt_conformance_test backend)
  add_test(NAME conformance.${backend} COMMAND ${PROJECT_SOURCE_DIR}/tests/with-test-gpus
           $<TARGET_FILE:backend_conformance> ${backend} ${ARGN})
  set_tests_properties(conformance.${backend} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
                       ENVIRONMENT RT_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

set(llc ${RT_LLVM_TOOLS_DIR}/llc -filetype=obj)
foreach(chip gfx90a gfx942 gfx1100 gfx1201)
  set(image kernels.${chip}.hsaco)
  rt_conformance_kernels(${image} positions_hsaco.ll amdgpu_kernel
                         COMMAND ${llc} -mcpu=${chip} --amdhsa-code-object-version=5 ${image}.ll -o ${image}.o
                         COMMAND ${RT_LLVM_TOOLS_DIR}/ld.lld -shared ${image}.o -o ${image})
endforeach()
rt_conformance_kernels(kernels.spirv positions_spirv.ll spir_kernel
                       COMMAND ${llc} -O0 kernels.spirv.ll -o kernels.spirv)

rt_conformance_test(rocm $<TARGET_FILE:test_hip>)
rt_conformance_test(level_zero $<TARGET_FILE:test_level_zero>)
rt_conformance_test(opencl $<TARGET_FILE:test_opencl_layer> $<TARGET_FILE:rt_opencl>)

# The same devices from above, through the public ABI.
add_executable(enqueued_calls enqueued_calls.c)
set_target_properties(enqueued_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(enqueued_calls PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(enqueued_calls PRIVATE runtime)
foreach(backend rocm level_zero cuda)
  add_test(NAME conformance.${backend}.calls COMMAND ${PROJECT_SOURCE_DIR}/tests/with-test-gpus
           $<TARGET_FILE:enqueued_calls> ${backend}:0)
  set_tests_properties(conformance.${backend}.calls PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
                       ENVIRONMENT RT_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()

# Another backend joins from beside its test GPU, by the two functions above.
file(GLOB others CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/gpus/*/conformance.cmake)
foreach(other ${others})
  include(${other})
endforeach()

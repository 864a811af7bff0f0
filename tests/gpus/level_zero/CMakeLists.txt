# Loader 1.8 refuses a driver that lacks any table, so each gets an empty one that ours override.
set(empty_tables "")
foreach(api ze zes zet)
  file(STRINGS ${RT_LEVEL_ZERO_INCLUDE_DIR}/level_zero/${api}_ddi.h names
       REGEX "^${api}Get[A-Za-z]+ProcAddrTable")
  foreach(name ${names})
    string(REGEX MATCH "^[A-Za-z]+" name "${name}")
    string(APPEND empty_tables "__attribute__((weak)) int ${name}(void) { return 0; }\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT empty_tables.c CONTENT "${empty_tables}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_level_zero MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/empty_tables.c)
target_include_directories(test_level_zero SYSTEM PRIVATE ${RT_LEVEL_ZERO_INCLUDE_DIR}
                           ${RT_SPIRV_INCLUDE_DIR})
target_link_libraries(test_level_zero PRIVATE test_gpus_common ${CMAKE_DL_LIBS})
# The loader closes its drivers at exit, while PoCL's threads still run.
target_link_options(test_level_zero PRIVATE LINKER:-z,nodelete)

add_subdirectory(self_test)

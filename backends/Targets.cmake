# Each backends/<name>/target is built into the compiler. It defines
# `device::TargetFamily rt::backends::<name>::targets()`, and may have a Link.cmake for its libraries.
file(GLOB target_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}
     ${CMAKE_CURRENT_LIST_DIR}/*/target/*.cpp)
list(TRANSFORM target_sources REPLACE "/.*" "" OUTPUT_VARIABLE target_backends)
list(REMOVE_DUPLICATES target_backends)

set(family_declarations "")
set(families "")
foreach(name ${target_backends})
  file(GLOB own_sources ${CMAKE_CURRENT_LIST_DIR}/${name}/target/*.cpp)
  target_sources(runtime_compiler PRIVATE ${own_sources})
  set_source_files_properties(${own_sources} PROPERTIES UNITY_GROUP ${name})
  include(${CMAKE_CURRENT_LIST_DIR}/${name}/target/Link.cmake OPTIONAL)
  string(APPEND family_declarations
         "namespace rt::backends::${name} {\ndevice::TargetFamily targets();\n}\n")
  string(APPEND families "backends::${name}::targets(), ")
endforeach()

file(CONFIGURE OUTPUT built_in_targets.cpp @ONLY CONTENT [[
#include "compiler/device/built_in_targets.h"

@family_declarations@
std::vector<rt::device::TargetFamily> rt::device::builtInTargets() { return {@families@}; }
]])
target_sources(runtime_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in_targets.cpp)

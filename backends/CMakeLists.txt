# Each backends/<name>/device is built as rt_backend_<name> and linked into the engine. It defines
# `const rt_backend *rt::backends::<name>::table()`, and may have a CMakeLists.txt that adds to its target.
file(GLOB device_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */device/*.cpp)
list(TRANSFORM device_sources REPLACE "/.*" "" OUTPUT_VARIABLE device_backends)
list(REMOVE_DUPLICATES device_backends)

set(table_declarations "")
set(tables "")
foreach(name ${device_backends})
  set(own_sources ${device_sources})
  list(FILTER own_sources INCLUDE REGEX "^${name}/")
  add_library(rt_backend_${name} STATIC ${own_sources})
  target_link_libraries(rt_backend_${name} PRIVATE rt_support ${CMAKE_DL_LIBS})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/device/CMakeLists.txt)
    add_subdirectory(${name}/device)
  endif()
  target_link_libraries(rt_engine PRIVATE rt_backend_${name})
  string(APPEND table_declarations "namespace ${name} {\nconst rt_backend *table();\n}\n")
  string(APPEND tables "${name}::table(), ")
endforeach()

file(CONFIGURE OUTPUT built_in_backends.cpp @ONLY CONTENT [[
#include "engine/device/built_in_backends.h"

namespace rt::backends {
@table_declarations@
std::vector<const rt_backend *> builtIn() { return {@tables@}; }
} // namespace rt::backends
]])
target_sources(rt_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in_backends.cpp)

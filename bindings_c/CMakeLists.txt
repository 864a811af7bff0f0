file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(runtime SHARED ${sources})
add_library(libruntime::runtime ALIAS runtime)
target_include_directories(runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(runtime PRIVATE RT_VERSION="${PROJECT_VERSION}"
                                           RT_MLIR_VERSION="${RT_LLVM_VERSION}")
target_link_libraries(runtime PRIVATE rt_engine)
set_target_properties(runtime PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
rt_export_only(runtime "rt_*")
# The pool's threads may outlive a dlclose, so the code that they run is never unloaded.
target_link_options(runtime PRIVATE LINKER:-z,nodelete)

install(TARGETS runtime EXPORT libruntime LIBRARY COMPONENT engine NAMELINK_COMPONENT dev)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/runtime TYPE INCLUDE COMPONENT dev)

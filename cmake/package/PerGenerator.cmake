# CPack reads this once for each kind of package. The tarballs all unpack into one folder, a prefix.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
endif()

# Each .pde file here becomes a line MODULE(NAME, BYTES...) of modules.inc, which stdlib.c includes.
file(GLOB modules CONFIGURE_DEPENDS *.pde)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
set(lines "")
foreach(module ${modules})
  get_filename_component(name ${module} NAME_WE)
  file(READ ${module} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1', " bytes "${bytes}")
  string(APPEND lines "MODULE(${name}, ${bytes}0)\n")
endforeach()
file(CONFIGURE OUTPUT modules.inc CONTENT "@lines@" @ONLY)

pdec_component(stdlib USES pdec_support)
target_include_directories(pdec_stdlib PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

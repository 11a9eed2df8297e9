# What shared objects are built against: abi/object.h, and all that it includes.

# Appends a file to `joined`, after each of the project's headers that it needs and `seen` lacks.
function(pdec_join_source path)
  if(path IN_LIST seen)
    return()
  endif()
  list(APPEND seen ${path})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  string(REGEX MATCHALL "#include \"[^\"]*\"" includes "${text}")
  foreach(line ${includes})
    string(REGEX REPLACE "#include \"(.*)\"" "\\1" header "${line}")
    pdec_join_source(${header})
  endforeach()
  string(REGEX REPLACE "#pragma once|#include \"[^\"]*\"" "" text "${text}")
  string(APPEND joined "${text}")
  return(PROPAGATE joined seen)
endfunction()

# Writes the joined text of a file as the items of a C array.
function(pdec_embed_source path output)
  pdec_join_source(${path})
  string(HEX "${joined}" bytes)
  string(REGEX REPLACE "(..)" "'\\\\x\\1',\n" bytes "${bytes}")
  file(CONFIGURE OUTPUT ${output} CONTENT "@bytes@" @ONLY)
endfunction()

# Defines PDEC_ABI in the source: a hash of the interface, apart from its comments and spacing.
function(pdec_define_abi source)
  pdec_join_source(abi/object.h)
  string(REGEX REPLACE "//[^\n]*|[ \n]" "" text "${joined}")
  string(SHA256 hash "${PROJECT_VERSION}${text}")
  string(SUBSTRING ${hash} 0 16 hash)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS PDEC_ABI=0x${hash}U)
endfunction()

pdec_component(api USES pdec_report pdec_session)

# libpdec.so, which exports only what include/pdec.h declares.
file(CONFIGURE OUTPUT libpdec.c CONTENT "#include <pdec.h>\n")
add_library(libpdec SHARED ${CMAKE_CURRENT_BINARY_DIR}/libpdec.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(libpdec PROPERTIES
  OUTPUT_NAME pdec
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${exports})
target_include_directories(libpdec PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(libpdec PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,pdec_api>)
# The names that flex and bison generate start with pdec_ too.
target_link_options(libpdec PRIVATE LINKER:--version-script=${exports}
                    LINKER:--exclude-libs=libpdec_lexer.a LINKER:--exclude-libs=libpdec_parser.a)

add_subdirectory(trainer)

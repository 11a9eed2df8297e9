# libpdec_runtime.so, which trains from a shared object. It holds nothing of the compiler.
add_library(libpdec_runtime SHARED trainer.c)
pdec_define_abi(trainer.c)
set_target_properties(libpdec_runtime PROPERTIES
  OUTPUT_NAME pdec_runtime
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(libpdec_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(libpdec_runtime PRIVATE pdec_runtime)
target_link_options(libpdec_runtime PRIVATE LINKER:--exclude-libs=ALL)

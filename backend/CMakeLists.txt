# A bare llvm-config may belong to an older LLVM.
find_program(LLVM_CONFIG NAMES llvm-config-22 REQUIRED)
foreach(query includedir libdir)
  execute_process(COMMAND ${LLVM_CONFIG} --${query} OUTPUT_VARIABLE llvm_${query}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
set(llvm_includedir ${llvm_includedir} PARENT_SCOPE) # for the tests
# The system directory comes first: LLVM's own also holds a libgomp.so.1, which an RPATH would select.
find_library(LLVM_LIBRARY NAMES LLVM-22 PATHS ${llvm_libdir} REQUIRED)
add_library(pdec_llvm INTERFACE)
target_link_libraries(pdec_llvm INTERFACE ${LLVM_LIBRARY})
find_package(Threads REQUIRED)

pdec_component(backend USES pdec_ir pdec_io pdec_llvm Threads::Threads)
target_include_directories(pdec_backend SYSTEM PRIVATE ${llvm_includedir})

# link.c holds the text of aot/embedded/entry_points.c. The second target only has it checked like other code.
include(${PROJECT_SOURCE_DIR}/cmake/Interface.cmake)
pdec_embed_source(backend/aot/embedded/entry_points.c entry_points.inc)
pdec_define_abi(aot/object.c)
target_include_directories(pdec_backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_library(pdec_entry_points OBJECT aot/embedded/entry_points.c)
target_include_directories(pdec_entry_points PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(pdec_entry_points PRIVATE OBJECT_NAME="name" WITH_SOLUTION WITH_TRAINING WITH_MODES
                           HAS_PATCHES=1 HAS_FAMILY=1 HAS_SHAPES=1)

# nvptx/math_library.c embeds the functions of libclc that generated GPU code may call.
find_program(LLVM_EXTRACT NAMES llvm-extract-22 REQUIRED)
find_file(LIBCLC_BITCODE nvptx64--.bc PATHS /usr/lib/clc REQUIRED)
add_custom_command(
  OUTPUT math_library.bc
  COMMAND ${LLVM_EXTRACT} --recursive --rglob=.* -o math_library.bc ${LIBCLC_BITCODE}
          "--rfunc=^_Z[0-9](a?sin|a?cos|a?tan|atan2|a?sinh|a?cosh|atanh|exp|log|log10|erfc?|pow)(d|dd|f|ff)$"
  DEPENDS ${LIBCLC_BITCODE} VERBATIM)
add_custom_target(math_library_bitcode DEPENDS math_library.bc)
add_dependencies(pdec_backend math_library_bitcode)
add_dependencies(generated math_library_bitcode)
set_source_files_properties(nvptx/math_library.c PROPERTIES
                            COMPILE_OPTIONS --embed-dir=${CMAKE_CURRENT_BINARY_DIR})

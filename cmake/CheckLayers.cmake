# Fails if a source file includes a header of a later layer. Run it from the project's root.
cmake_minimum_required(VERSION 4.4)

# The dependency order. A file belongs to the longest of these directories that contains it.
set(layers
    include
    support
    abi
    geometry/csg geometry
    io io/csv io/plot
    lexer parser stdlib
    ir ir/analysis ir/passes ir/enrichment ir/kernel ir/pointwise
    sema
    backend/llvm backend/nvptx backend/cpu backend/aot
    runtime/parallel runtime/evaluator runtime/linalg runtime/eigen runtime/cpu runtime/cuda runtime/ansatz
    runtime/objective runtime/optim runtime/estimate runtime/patches runtime/galerkin
    runtime/inverse runtime/family runtime/driver
    model model/store
    report
    session
    api
    cli)

function(get_layer_index path result)
  set(index -1)
  while(index EQUAL -1 AND path MATCHES "./")
    cmake_path(GET path PARENT_PATH path)
    list(FIND layers ${path} index)
  endwhile()
  set(${result} ${index} PARENT_SCOPE)
endfunction()

list(TRANSFORM layers APPEND "/*.[chyl]" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
list(REMOVE_DUPLICATES sources)
foreach(source ${sources})
  get_layer_index(${source} source_index)
  file(STRINGS ${source} includes REGEX "^#include \".*/")
  list(TRANSFORM includes REPLACE "#include \"([^\"]*)\".*" "\\1")
  foreach(header ${includes})
    get_layer_index(${header} header_index)
    if(header_index GREATER source_index)
      message(SEND_ERROR "${source} includes ${header}, which belongs to a later layer")
    endif()
  endforeach()
endforeach()

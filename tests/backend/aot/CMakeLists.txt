pdec_tests(api_test_helpers libpdec_runtime ${CMAKE_DL_LIBS})

# The programs of examples/shared_objects. They need a run of pdec, so a test builds them.
set(examples ${PROJECT_SOURCE_DIR}/examples/shared_objects)
add_custom_command(OUTPUT libbratu.so bratu.h libslab.so slab.h
  COMMAND pdec compile ${examples}/bratu.pde -o libbratu.so --train
  COMMAND pdec run ${examples}/bratu.pde --threads 1 --set gauss_newton.steps=40
          --set sample.pde=128
  COMMAND pdec compile bratu.out/model.safetensors -o libslab.so
  DEPENDS pdec ${examples}/bratu.pde)
add_custom_target(example_objects DEPENDS libslab.so)
add_dependencies(generated example_objects)

add_custom_target(object_examples)
function(object_example name object)
  add_executable(example_${name} EXCLUDE_FROM_ALL ${examples}/${name}.c)
  target_include_directories(example_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(example_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/lib${object}.so ${ARGN})
  add_dependencies(example_${name} example_objects)
  add_dependencies(object_examples example_${name})
endfunction()
object_example(evaluate slab)
object_example(newton bratu)
object_example(train bratu libpdec_runtime)

add_test(NAME object_examples_build
         COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target object_examples)
add_test(NAME object_examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh
                                      ${CMAKE_READELF} ${PDEC_PYTHON})
set_tests_properties(object_examples_build PROPERTIES FIXTURES_SETUP objects RUN_SERIAL ON)
set_tests_properties(object_examples PROPERTIES FIXTURES_REQUIRED objects)

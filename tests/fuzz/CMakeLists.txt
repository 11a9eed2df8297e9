# Each fuzz_NAME.c is a harness. It runs briefly among the tests under mutate.c, and with
#   CC=clang-19 cmake -B build-fuzz -DPDEC_FUZZ=ON && cmake --build build-fuzz --target fuzz_NAME
# it becomes a libFuzzer program, to which seeds/NAME is a good second corpus folder.
set(fuzz_table_library pdec_io)
set(fuzz_problem_library pdec_ir)
set(fuzz_model_library pdec_api)

add_custom_target(fuzz_tests)
file(GLOB harnesses CONFIGURE_DEPENDS fuzz_*.c)
foreach(harness ${harnesses})
  get_filename_component(name ${harness} NAME_WE)
  add_executable(${name} ${harness})
  target_link_libraries(${name} PRIVATE ${${name}_library} pdec_io)
  add_dependencies(fuzz_tests ${name})
  if(PDEC_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name} PRIVATE mutate.c)
    string(REPLACE "fuzz_" "${CMAKE_CURRENT_SOURCE_DIR}/seeds/" seeds ${name})
    add_test(NAME ${name} COMMAND ${name} ${seeds} 2000)
  endif()
endforeach()

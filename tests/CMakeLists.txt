pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_library(pdec_testing INTERFACE)
target_link_libraries(pdec_testing INTERFACE PkgConfig::CMOCKA)
target_compile_definitions(pdec_testing INTERFACE PDEC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(directory ${suite} DIRECTORY)
  add_subdirectory(${directory})
endforeach()

# The first seeded cases of the mutation suite.
if(PDEC_PYTHON)
  add_test(NAME mutations COMMAND ${PDEC_PYTHON} -B ${PROJECT_SOURCE_DIR}/bench/run.py mutations --count 10
           --pdec ${PROJECT_BINARY_DIR}/pdec --set solve.tolerance=1e-4 --set solve.time_limit=600)
endif()

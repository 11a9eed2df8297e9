pdec_tests(api_test_helpers)
# The longest tests start first, so that no core idles at the end.
set_tests_properties(runtime_automatic_solver runtime_diagnosis PROPERTIES COST 60)
add_subdirectory(inverse)
add_subdirectory(patches)

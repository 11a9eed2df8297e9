pdec_tests(pdec_sema ir_test_helpers)
set_tests_properties(sema_limits PROPERTIES COST 30) # long under the sanitizers

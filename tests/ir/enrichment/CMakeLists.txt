pdec_tests(ir_test_helpers)

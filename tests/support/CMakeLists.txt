pdec_tests(pdec_support)

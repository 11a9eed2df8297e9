pdec_tests(pdec_io)

pdec_tests(pdec_parser)

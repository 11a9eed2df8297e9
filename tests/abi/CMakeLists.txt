pdec_tests(pdec_abi)

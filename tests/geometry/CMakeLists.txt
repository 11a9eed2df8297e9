pdec_tests(pdec_geometry)

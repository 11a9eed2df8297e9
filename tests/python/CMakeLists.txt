if(PDEC_PYTHON)
  pdec_python_tests()
endif()

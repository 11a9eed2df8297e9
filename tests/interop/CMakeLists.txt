# Other projects' readers open pdec's files.
if(PDEC_PYTHON)
  pdec_python_tests()
endif()

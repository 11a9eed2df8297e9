pdec_tests(pdec_backend pdec_runtime pdec_sema)
add_subdirectory(aot)
add_subdirectory(nvptx)

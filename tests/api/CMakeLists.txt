find_package(Threads REQUIRED)
pdec_tests(pdec_api Threads::Threads)

add_dependencies(api_tests libpdec)
add_test(NAME api_exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:libpdec>
                 -DHEADER=${PROJECT_SOURCE_DIR}/include/pdec.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

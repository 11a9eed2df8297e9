# Debugging information names the checkout, and a sanitized library needs a sanitized program.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT PDEC_SANITIZE AND NOT PDEC_FUZZ)
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${PROJECT_SOURCE_DIR}
                                ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
endif()

# Only so that it is checked like other code.
add_library(install_client OBJECT client/decay.c)
target_include_directories(install_client PRIVATE ${PROJECT_SOURCE_DIR}/include)

find_package(FLEX 2.6 REQUIRED)
flex_target(scanner scanner.l ${CMAKE_CURRENT_BINARY_DIR}/scanner.c)
pdec_component(lexer USES pdec_support GENERATED ${FLEX_scanner_OUTPUTS})

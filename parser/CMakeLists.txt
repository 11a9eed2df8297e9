find_package(BISON 3.8 REQUIRED)
bison_target(grammar grammar.y ${CMAKE_CURRENT_BINARY_DIR}/grammar.c COMPILE_FLAGS "-Wall -Werror")
pdec_component(parser USES pdec_lexer GENERATED ${BISON_grammar_OUTPUTS})

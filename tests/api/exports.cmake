# Fails unless LIBRARY exports exactly the functions that HEADER declares.
execute_process(COMMAND ${NM} --dynamic --defined-only --just-symbols ${LIBRARY}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${listing}")
file(READ ${HEADER} text)
string(REGEX MATCHALL "pdec_[a-z_]+\\(" declared "${text}")
list(TRANSFORM declared REPLACE "\\(" "")
list(REMOVE_DUPLICATES declared)
list(SORT declared)
list(SORT exported)
if(NOT exported STREQUAL declared)
  message(FATAL_ERROR "exported: ${exported}\ndeclared: ${declared}")
endif()

# The man page: what --help prints, and the sections of gilstress.1.in.
if(CMAKE_CROSSCOMPILING)
  return() # The program cannot be run here.
endif()
find_program(HELP2MAN help2man)
if(NOT HELP2MAN)
  install(CODE [[message(WARNING "The man page is left out. For it: sudo apt-get install help2man")]])
  return()
endif()

set(MANUAL ${CMAKE_BINARY_DIR}/gilstress.1)
set(HELP ${CMAKE_CURRENT_LIST_DIR}/help-for-manual)
set(SECTIONS ${CMAKE_CURRENT_LIST_DIR}/gilstress.1.in)
# help2man hands the program's name to a shell unquoted, so that name is a relative one.
add_custom_command(
  OUTPUT ${MANUAL}
  COMMAND ${CMAKE_COMMAND} -E env GILSTRESS_PROGRAM=$<TARGET_FILE:gilstress> ${HELP2MAN} --no-info
          --name=${PROJECT_DESCRIPTION} --include=${SECTIONS} --output=${MANUAL} ./help-for-manual
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}
  DEPENDS gilstress ${HELP} ${SECTIONS}
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${MANUAL})

# What is particular to a processor lies in a folder or a file that has its name: x86_64/, aarch64.c.
set(PROCESSORS x86_64 aarch64)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR IN_LIST PROCESSORS)
  message(FATAL_ERROR "gilstress runs on Linux on x86-64 and aarch64, "
                      "not on ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
# Native accesses are observed only where we can decode and translate instructions, which takes Zydis.
string(COMPARE EQUAL ${CMAKE_SYSTEM_PROCESSOR} x86_64 OBSERVES_ACCESSES)

# Sets `variable` to the files below harness/ that match the patterns, without those of other processors.
function(find_sources variable)
  get_filename_component(harness ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../harness ABSOLUTE)
  list(TRANSFORM ARGN PREPEND ${harness}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources RELATIVE ${harness} CONFIGURE_DEPENDS ${patterns})
  set(others ${PROCESSORS})
  list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
  list(JOIN others | others)
  list(FILTER sources EXCLUDE REGEX "/(${others})[/.]")
  list(TRANSFORM sources PREPEND ${harness}/)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# The sources of the supervisor, without its command line. The fuzz targets are built from them too.
set(SUPERVISOR_PATTERNS common protocol findings analysis report target workers verdict search imports audit)
list(TRANSFORM SUPERVISOR_PATTERNS REPLACE ".+" "${CMAKE_CURRENT_LIST_DIR}/../harness/\\0/*.c")
file(GLOB_RECURSE SUPERVISOR_SOURCES CONFIGURE_DEPENDS ${SUPERVISOR_PATTERNS})
list(FILTER SUPERVISOR_SOURCES EXCLUDE REGEX "/reaper.c$")

# The sources of the supervisor, without its command line. The fuzz targets are built from them too.
set(SUPERVISOR_PATTERNS common protocol findings analysis report target workers verdict search imports audit)
list(TRANSFORM SUPERVISOR_PATTERNS APPEND /*.c)
find_sources(SUPERVISOR_SOURCES ${SUPERVISOR_PATTERNS})
list(FILTER SUPERVISOR_SOURCES EXCLUDE REGEX "/reaper.c$")

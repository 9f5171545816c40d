# What an installation holds. The supervisor finds its parts from its own path, so the tree can be moved:
#
#   bin/gilstress, bin/gilstress-fuzz-schedule
#   lib/gilstress/    the runtime, the reaper, the host, scenarios/, include/ and python/
#
# In a wheel that tree lies inside the Python package, and cmake/wheel/__main__.py starts it.
if(SKBUILD)
  set(TREE gilstress/_native)
  set(SHARE ${SKBUILD_DATA_DIR}/share)
else()
  set(TREE .)
  set(SHARE share)
endif()
set(NO_BYTECODE PATTERN __pycache__ EXCLUDE)

install(TARGETS gilstress DESTINATION ${TREE}/bin)
install(TARGETS runtime host-threads idle-callbacks gilstress-reaper DESTINATION ${TREE}/lib/gilstress)
install(PROGRAMS harness/install-packages DESTINATION ${TREE}/lib/gilstress)
install(DIRECTORY harness/python harness/include scenarios DESTINATION ${TREE}/lib/gilstress ${NO_BYTECODE}
        PATTERN stress-out EXCLUDE)
install(FILES README.md LICENSE NOTICE DESTINATION ${SHARE}/doc/gilstress)
install(DIRECTORY docs DESTINATION ${SHARE}/doc/gilstress ${NO_BYTECODE})
if(TARGET gilstress-fuzz-schedule)
  install(TARGETS gilstress-fuzz-schedule DESTINATION ${TREE}/bin)
endif()
if(TARGET manual)
  install(FILES ${MANUAL} DESTINATION ${SHARE}/man/man1)
endif()

# The Python package goes in a second time, where `import` and pytest find it. The copy above is for the program
# under test, whose interpreter may be another one and must see nothing else of this one's packages.
if(SKBUILD)
  install(DIRECTORY harness/python/gilstress DESTINATION . ${NO_BYTECODE})
  install(FILES cmake/wheel/__main__.py DESTINATION gilstress)
else()
  install(TARGETS gilstress-host DESTINATION lib/gilstress)
  file(CONFIGURE OUTPUT dist-info/METADATA CONTENT "Metadata-Version: 2.1\nName: gilstress\nVersion: @PROJECT_VERSION@\n")
  file(CONFIGURE OUTPUT dist-info/entry_points.txt CONTENT "[pytest11]\ngilstress = gilstress.pytest_plugin\n")
  configure_file(cmake/install-python.cmake.in install-python.cmake @ONLY)
  install(SCRIPT ${CMAKE_BINARY_DIR}/install-python.cmake)
  include(cmake/debian.cmake)
endif()

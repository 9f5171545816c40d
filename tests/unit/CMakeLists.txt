pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB UNIT_TESTS CONFIGURE_DEPENDS test_*.c)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE supervisor PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/tests/samples)
  set_tests_properties(${name} PROPERTIES TIMEOUT 60)
endforeach()
target_sources(test_dry_run PRIVATE ${CMAKE_SOURCE_DIR}/harness/runtime/observe/x86_64/dry_run.c)

# The scheduler alone: no wrapper, detector or interpreter is linked, which also shows that it needs none.
file(GLOB_RECURSE SCHEDULER_SOURCES CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/harness/runtime/base/*.c
     ${CMAKE_SOURCE_DIR}/harness/runtime/sched/*.c)
add_executable(test_scheduler scheduler/test_scheduler.c scheduler/rig.c ${SCHEDULER_SOURCES})
target_link_libraries(test_scheduler PRIVATE PkgConfig::CMOCKA Threads::Threads)
add_test(NAME test_scheduler COMMAND test_scheduler)
set_tests_properties(test_scheduler PROPERTIES TIMEOUT 300)

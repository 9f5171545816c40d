# The libFuzzer binary of `gilstress fuzz`, for an installation, which has no sources to build it from. It is not
# instrumented, so it needs only libFuzzer's archive and no clang. A checkout builds its own with fuzz/build.
file(GLOB LIBFUZZER_FOLDERS /usr/lib/clang/*/lib/linux /usr/lib*/clang/*/lib/${CMAKE_SYSTEM_PROCESSOR}-*linux-gnu)
find_library(LIBFUZZER NAMES libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a libclang_rt.fuzzer.a
             PATHS ${LIBFUZZER_FOLDERS})
if(NOT LIBFUZZER)
  install(CODE [[message(WARNING "`gilstress fuzz` is left out. For it: sudo apt-get install libclang-rt-dev")]])
  return()
endif()

add_executable(gilstress-fuzz-schedule fuzz/schedule.c fuzz/client.c fuzz/arguments.c fuzz/mutator.c fuzz/unit.c
                                      fuzz/comparisons.c)
if(MANYLINUX) # libFuzzer needs a newer libstdc++ than the oldest systems have.
  target_sources(gilstress-fuzz-schedule PRIVATE cmake/wheel/single_threaded.c)
  set(CXX_LIBRARY -l:libstdc++.a -Wl,--gc-sections)
else() # The library by its full name is there without a C++ compiler.
  set(CXX_LIBRARY -l:libstdc++.so.6)
endif()
target_link_libraries(gilstress-fuzz-schedule PRIVATE ${LIBFUZZER} supervisor ${CXX_LIBRARY} m)

# A project of its own, so that only those who fuzz need clang. fuzz/build configures it in a folder inside the
# main build, and the binaries go beside gilstress, where they find its parts.
cmake_minimum_required(VERSION 3.20)
project(gilstress-fuzz LANGUAGES C)

include(../cmake/processor.cmake)
get_filename_component(HARNESS ../harness ABSOLUTE)
set(CMAKE_C_STANDARD 11)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/../bin)
add_compile_options(-fsigned-char -Wall -Wextra -O1 -g)
add_compile_definitions(_GNU_SOURCE)
include_directories(${HARNESS})
add_link_options(-fsanitize=fuzzer)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf jansson)
find_library(IBERTY iberty REQUIRED)
if(OBSERVES_ACCESSES)
  find_library(ZYDIS Zydis REQUIRED)
endif()
file(GLOB COMMON CONFIGURE_DEPENDS ${HARNESS}/common/*.c)

# These two are not instrumented: all of their coverage comes from the program under test.
add_library(client OBJECT client.c arguments.c mutator.c unit.c comparisons.c ${COMMON})
target_link_libraries(client PUBLIC PkgConfig::LIBRARIES)
foreach(name schedule lifecycle)
  add_executable(gilstress-fuzz-${name} ${name}.c)
  target_link_libraries(gilstress-fuzz-${name} PRIVATE client)
endforeach()

include(../cmake/supervisor.cmake)
add_executable(gilstress-fuzz-readers readers.c ${SUPERVISOR_SOURCES})
# ASan would spend most of each run on the buffer for the largest file.
target_compile_definitions(gilstress-fuzz-readers PRIVATE GS_EMBEDDED_PYTHON="" GS_VERSION="" LARGEST_INPUT=65536)
# An empty list is NULL, and pointer-overflow objects to its end, NULL + 0.
target_compile_options(gilstress-fuzz-readers PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize=pointer-overflow
                                                      -fno-sanitize-recover=all)
target_link_options(gilstress-fuzz-readers PRIVATE -fsanitize=address,undefined)
target_link_libraries(gilstress-fuzz-readers PRIVATE PkgConfig::LIBRARIES ${IBERTY} ${ZYDIS})
file(WRITE ${CMAKE_BINARY_DIR}/readers-scenario/driver.py "")
file(CREATE_LINK /proc/self/fd/200 ${CMAKE_BINARY_DIR}/readers-scenario/scenario.json SYMBOLIC)

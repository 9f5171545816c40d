cmake_minimum_required(VERSION 3.20)
file(STRINGS pyproject.toml VERSION_LINE REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" VERSION_NUMBER "${VERSION_LINE}")
set_directory_properties(PROPERTIES CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(gilstress VERSION ${VERSION_NUMBER} LANGUAGES C
        DESCRIPTION "Schedule search for Python programs with native code")

include(cmake/processor.cmake)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
option(GILSTRESS_WERROR "Treat warnings as errors" OFF)
option(GILSTRESS_TESTS "Build the unit tests" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A plain char is unsigned on aarch64. Hashes of text, and so the ids in replays, must be the same everywhere.
add_compile_options(-fsigned-char -Wall -Wextra $<$<BOOL:${GILSTRESS_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
include_directories(harness)

# The system's Python by default, which Debian's packages serve, and not a pyenv that comes first on PATH.
# A wheel serves every CPython and so can link none: it has no host, and starts that interpreter in its place.
if(SKBUILD OR (NOT Python3_EXECUTABLE AND EXISTS /usr/bin/python3))
  set(Python3_EXECUTABLE /usr/bin/python3)
endif()
if(NOT SKBUILD)
  find_package(Python3 3.8 COMPONENTS Interpreter Development.Embed)
endif()
include(cmake/libraries.cmake)
# Before glibc 2.34 these are libraries of their own.
link_libraries(pthread dl rt)

# The build folder has the shape of an installation, so the supervisor finds its parts in one way.
set(PARTS ${CMAKE_BINARY_DIR}/lib/gilstress)
file(MAKE_DIRECTORY ${PARTS})
foreach(part harness/python harness/include harness/install-packages scenarios fuzz)
  get_filename_component(name ${part} NAME)
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/${part} ${PARTS}/${name} SYMBOLIC)
endforeach()

find_sources(RUNTIME_SOURCES runtime/*.c)
list(FILTER RUNTIME_SOURCES EXCLUDE REGEX "layout_probe")
if(NOT OBSERVES_ACCESSES) # The processor's own folder then takes the place of the observer.
  list(FILTER RUNTIME_SOURCES EXCLUDE REGEX "/runtime/observe/[^/]+$")
endif()
add_library(runtime SHARED ${RUNTIME_SOURCES})
# The wrappers define libc's functions, so its fortified and non-null declarations must not reach into them.
target_compile_options(runtime PRIVATE -U_FORTIFY_SOURCE -fexceptions -fno-delete-null-pointer-checks
                                       -fno-optimize-sibling-calls $<$<C_COMPILER_ID:GNU>:-Wno-nonnull-compare>)
# It looks up all of libc's functions at its start, also those in a part of libc that the program has not loaded.
target_link_options(runtime PRIVATE -static-libgcc
                    LINKER:-z,now,-z,defs,-Bsymbolic-functions,--exclude-libs,ALL,--no-as-needed)
set_target_properties(runtime PROPERTIES OUTPUT_NAME gilstress LIBRARY_OUTPUT_DIRECTORY ${PARTS})
# A scheduling point crosses a dozen files, and a program passes millions of them.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set_target_properties(runtime PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

if(NOT SKBUILD)
  add_executable(gilstress-host harness/host/main.c)
  target_compile_definitions(gilstress-host PRIVATE GS_EMBEDDED_PYTHON="${Python3_EXECUTABLE}")
  target_link_libraries(gilstress-host PRIVATE Python3::Python)
  set_target_properties(gilstress-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PARTS}
                                                  INSTALL_RPATH_USE_LINK_PATH ON)
endif()
add_library(idle-callbacks SHARED harness/host/idle_callbacks.c)
set_target_properties(idle-callbacks PROPERTIES OUTPUT_NAME gilstress-callbacks LIBRARY_OUTPUT_DIRECTORY ${PARTS})
add_library(host-threads SHARED harness/host/threads.c)
set_target_properties(host-threads PROPERTIES OUTPUT_NAME gilstress-host LIBRARY_OUTPUT_DIRECTORY ${PARTS})
add_executable(gilstress-reaper harness/workers/reaper.c harness/common/tree.c)
set_target_properties(gilstress-reaper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PARTS})

include(cmake/supervisor.cmake)
file(GLOB PAGE CONFIGURE_DEPENDS harness/report/page/*)
set_source_files_properties(harness/report/html.c PROPERTIES OBJECT_DEPENDS "${PAGE}") # it embeds them
add_library(supervisor STATIC ${SUPERVISOR_SOURCES})
target_compile_definitions(supervisor PUBLIC GS_EMBEDDED_PYTHON="${Python3_EXECUTABLE}" GS_VERSION="${PROJECT_VERSION}")
target_link_libraries(supervisor PUBLIC ${LIBRARIES} pthread dl)

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS harness/cli/*.c)
add_executable(gilstress ${CLI_SOURCES})
target_link_libraries(gilstress PRIVATE supervisor)
set_target_properties(gilstress PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(cmake/fuzzer.cmake)
include(cmake/manual.cmake)
include(cmake/install.cmake)

if(GILSTRESS_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()

#!/bin/sh
# Usage: build.sh layout|allocator|symbols buggy|fixed
set -eu

include=$("$GILSTRESS_PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')

# Usage: module NAME COMPILER_ARGUMENTS...
module() {
    name=$1
    shift
    "${CXX:-c++}" -std=c++17 -O1 -g -Wall -Wextra -Werror -shared -fPIC -isystem "$include" "$@" \
        -o "$GILSTRESS_BUILD_DIR/$name.so"
}

# pybind11 is slow to compile, and the bug needs neither optimisation nor more than line tables.
pybind11_module() {
    module "$@" bindings.cpp -O0 -g1 -fvisibility=hidden
}

case "$1 $2" in
"layout buggy")
    pybind11_module plain_layout
    pybind11_module debug_layout -D_GLIBCXX_DEBUG
    ;;
"layout fixed")
    pybind11_module plain_layout
    pybind11_module debug_layout -D_GLIBCXX_DEBUG -DPYBIND11_BUILD_ABI='"_glibcxx_debug"'
    ;;
"allocator buggy")
    module own_allocator own_allocator.cpp -l:libtcmalloc_minimal.so.4
    module system_allocator system_allocator.cpp
    ;;
"allocator fixed")
    module own_allocator own_allocator.cpp
    module system_allocator system_allocator.cpp
    ;;
"symbols buggy")
    module _global_symbols global_symbols.cpp
    module local_symbols local_symbols.cpp
    ;;
"symbols fixed")
    module _global_symbols global_symbols.cpp -fvisibility=hidden
    module local_symbols local_symbols.cpp -fvisibility=hidden
    ;;
*)
    echo "usage: build.sh layout|allocator|symbols buggy|fixed" >&2
    exit 2
    ;;
esac

#!/bin/sh
# Usage: build.sh [COMPILER FLAGS]
set -eu

compile() {
    "${CXX:-c++}" -std=c++17 -O1 -g -Wall -Wextra -Werror -shared -fPIC -pthread "$@"
}

compile "$@" loader.cpp -o "$GILSTRESS_BUILD_DIR/libloader.so" -ldl
compile plugin.cpp -o "$GILSTRESS_BUILD_DIR/libfirst.so"
# A copy is another library to dlopen(); a link would not be.
cp "$GILSTRESS_BUILD_DIR/libfirst.so" "$GILSTRESS_BUILD_DIR/libsecond.so"

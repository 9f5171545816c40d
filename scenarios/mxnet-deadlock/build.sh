#!/bin/sh
# Usage: build.sh [COMPILER FLAGS]
set -eu

"${CXX:-c++}" -std=c++17 -O1 -g -Wall -Wextra -Werror -shared -fPIC -pthread "$@" \
    engine.cpp -o "$GILSTRESS_BUILD_DIR/libengine.so"

#!/bin/sh
# build.sh VERSION: builds spool.so here, for the python3 on PATH, with that release of pybind11.
set -eu
headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
python3 -m pip install --quiet --upgrade --target "pybind11-$1" "pybind11==$1"
c++ -std=c++17 -g1 -shared -fPIC -fvisibility=hidden -isystem "$headers" -isystem "pybind11-$1/pybind11/include" \
    spool.cpp -o spool.so

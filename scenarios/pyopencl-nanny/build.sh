#!/bin/sh
# build.sh affected|REQUIREMENT [COMPILER_OPTION...]
# "affected" is the system's pybind11 if it is 2.10.3 or older, and else 2.10.3 from PyPI.
set -eu
requirement=$1
shift

system_is_affected() {
    c++ -E -x c++ -I"$python_include" - > /dev/null 2>&1 << 'END'
#include <pybind11/detail/common.h>
#if PYBIND11_VERSION_MAJOR * 10000 + PYBIND11_VERSION_MINOR * 100 + PYBIND11_VERSION_PATCH > 21003
#error
#endif
END
}

python_include=$("$GILSTRESS_PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
numpy_include=$("$GILSTRESS_PYTHON" -c 'import numpy; print(numpy.get_include())')
if [ "$requirement" != affected ] || ! system_is_affected; then
    [ "$requirement" != affected ] || requirement=pybind11==2.10.3
    "$GILSTRESS_PYTHON" -m pip install --quiet --no-cache-dir --target "$GILSTRESS_BUILD_DIR/pypi" "$requirement"
    set -- "$@" -isystem "$GILSTRESS_BUILD_DIR/pypi/pybind11/include"
fi
c++ -std=c++17 -O0 -g1 -Wall -Wextra -shared -fPIC -fvisibility=hidden -isystem "$python_include" \
    -isystem "$numpy_include" "$@" nanny.cpp -lOpenCL -o "$GILSTRESS_BUILD_DIR/nanny.so"

#!/bin/sh
# Usage: install-wheel.sh MXNET_VERSION
set -eu

venv=$GILSTRESS_BUILD_DIR/venv
"$GILSTRESS_PYTHON" -m venv "$venv"
# MXNet uses numpy.bool, which NumPy 1.24 removed.
"$venv/bin/python" -m pip install --quiet --only-binary :all: "mxnet==$1" numpy==1.23.5

# MXNet loads only an extension that reports the same interface version as its own header.
version=$(sed -n 's/^#define MX_LIBRARY_VERSION //p' "$venv"/lib/*/site-packages/mxnet/include/mxnet/lib_api.h)
"${CC:-cc}" -O1 -g -Wall -Wextra -Werror -shared -fPIC -DINTERFACE_VERSION="$version" \
    wheel_extension.c -o "$GILSTRESS_BUILD_DIR/libextension.so"

#!/bin/sh
# Usage: install-wheel.sh MXNET_VERSION
set -eu

venv=$GILSTRESS_BUILD_DIR/venv
"$GILSTRESS_PYTHON" -m venv "$venv"
# MXNet uses numpy.bool, which NumPy 1.24 removed.
"$venv/bin/python" -m pip install --quiet --only-binary :all: "mxnet==$1" numpy==1.23.5

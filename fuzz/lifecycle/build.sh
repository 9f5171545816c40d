#!/bin/sh
# build.sh [COMPILER_OPTION...]: the event class is that of the scenario pyopencl-nanny.
set -eu
cd ../../scenarios/pyopencl-nanny
exec sh build.sh affected "$@"

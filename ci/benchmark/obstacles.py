"""What keeps a contender from expressing a program."""

from __future__ import annotations

from enum import Enum


class Obstacle(Enum):
    EXIT = "the bug is in the exit of the process, and all its runs share one process"
    COLLECTOR = "the bug needs a collection at one place and no switch, and it chooses only switches"
    OWN_THREADS = "the race is with a thread or process that the program starts, which it does not control"
    IMPORT_LOCKS = "the window is in the import system, which it neither traces nor models"
    NATIVE = "the window is in native code, which it does not see into"
    LIBRARY = "the window is in the standard library, which it runs as one step"


OBSTACLES = {
    "ast-depth": Obstacle.NATIVE,
    "contextvar-set": Obstacle.COLLECTOR,
    "current-frames": Obstacle.OWN_THREADS,
    "daemon-stdout": Obstacle.EXIT,
    "executor-idle-count": Obstacle.OWN_THREADS,
    "fork-buffered-lock": Obstacle.OWN_THREADS,
    "grpc-aio-logging": Obstacle.COLLECTOR,
    "h5py-gc": Obstacle.COLLECTOR,
    "import-submodule": Obstacle.IMPORT_LOCKS,
    "instance-dict-swap": Obstacle.NATIVE,
    "lazyloader": Obstacle.LIBRARY,
    "linecache-finalizer": Obstacle.COLLECTOR,
    "memoryview-slice": Obstacle.NATIVE,
    "multidict-extend": Obstacle.NATIVE,
    "mxnet-deadlock/buggy": Obstacle.OWN_THREADS,
    "mxnet-exit/buggy": Obstacle.EXIT,
    "mxnet-exit/buggy-unloaded": Obstacle.EXIT,
    "numpy-repeat": Obstacle.NATIVE,
    "openblas-fork": Obstacle.OWN_THREADS,
    "ordereddict-lru": Obstacle.NATIVE,
    "orjson-numpy-types": Obstacle.NATIVE,
    "polars-to-numpy": Obstacle.OWN_THREADS,
    "pyarrow-exit": Obstacle.EXIT,
    "pybind11-static-init": Obstacle.NATIVE,
    "pybind11-untrack": Obstacle.NATIVE,
    "pyml-finalizer/buggy": Obstacle.NATIVE,
    "pyopencl-nanny/pybind11": Obstacle.NATIVE,
    "pyopencl-nanny/pyopencl": Obstacle.NATIVE,
    "pyopencl-shutdown/buggy": Obstacle.OWN_THREADS,
    "pyopencl-shutdown/callback-at-exit": Obstacle.EXIT,
    "pyopencl-shutdown/daemon-at-exit": Obstacle.EXIT,
    "queue-del-logging": Obstacle.COLLECTOR,
    "scipy-delaunay-transform": Obstacle.NATIVE,
    "scipy-lu-pivots": Obstacle.NATIVE,
    "shapely-prepared": Obstacle.NATIVE,
    "symtab-append": Obstacle.NATIVE,
    "symtab-label": Obstacle.NATIVE,
    "symtab-memo": Obstacle.NATIVE,
    "symtab-table": Obstacle.NATIVE,
    "symtab-total": Obstacle.NATIVE,
    "textio-write": Obstacle.NATIVE,
    "threading-enumerate": Obstacle.COLLECTOR,
    "threadpoolctl-loader": Obstacle.NATIVE,
    "urllib3-evict": Obstacle.OWN_THREADS,
    "weakdict-iteration": Obstacle.LIBRARY,
    "zipfile-extract": Obstacle.LIBRARY,
    "zstandard-shared": Obstacle.NATIVE,
}

# What stops each kind of contender.
ONE_PROCESS = frozenset({Obstacle.EXIT})
ANY_TRACER = ONE_PROCESS | {Obstacle.COLLECTOR, Obstacle.OWN_THREADS, Obstacle.IMPORT_LOCKS}
PYTHON_ONLY = ANY_TRACER | {Obstacle.NATIVE}
USER_CODE_ONLY = PYTHON_ONLY | {Obstacle.LIBRARY}

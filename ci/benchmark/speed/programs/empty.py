"""Nothing but the cost of a run. With the arguments LIBRARY TIMES, the same process makes bare forks."""

import ctypes
import sys
import threading  # noqa: F401

if len(sys.argv) > 1:
    ctypes.CDLL(sys.argv[1]).fork_and_wait(int(sys.argv[2]))

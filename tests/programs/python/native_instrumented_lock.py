# expect: clean
# library: counter.c -fsanitize-coverage=trace-pc-guard
# compiler: clang
"""Preemption inside C code leaves a locked counter exact."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libcounter.so")))
with ThreadPoolExecutor(2) as pool:
    list(pool.map(library.count_locked, [5, 5]))
assert library.total() == 10

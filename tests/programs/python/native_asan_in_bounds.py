# expect: clean
# library: heap_buffer.c -fsanitize=address
# compiler: gcc
# runs: 10
"""ASan has nothing to say, about this program or about the engine."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libheap_buffer.so")))
with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(library.read_from_eight_bytes, [0, 7])) == [0, 0]

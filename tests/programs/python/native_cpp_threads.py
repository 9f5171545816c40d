# expect: clean
# library: cpp_threads.cpp
import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libcpp_threads.so")))
with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(library.sum_on_threads, [2, 3])) == [14, 21]

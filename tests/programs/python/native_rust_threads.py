# expect: clean
# library: rust_threads.rs
import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("librust_threads.so")))
assert library.sum_on_threads(3) == 6

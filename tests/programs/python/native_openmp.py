# expect: clean
# library: openmp.c -fopenmp
# compiler: gcc
# runs: 20
import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libopenmp.so")))
assert library.sum_below(100) == 4950
assert library.sum_below(10) == 45

"""One thread computes in OCaml while the others make requests that use Python."""

import ctypes
import os
from types import SimpleNamespace

REQUESTS = 2

# A list of this length overflows the service's minor heap.
COUNT = 2000
SUM_OF_SQUARES = sum(n * n for n in range(COUNT))


def setup(scenario: SimpleNamespace) -> None:
    path = os.path.join(scenario.build_dir, "libservice.so")
    # PyDLL keeps the GIL during a call, which start-up needs. CDLL releases it, which requests need.
    start = ctypes.PyDLL(path).service_start
    start.restype = None
    start()
    service = scenario.service = ctypes.CDLL(path)
    service.service_stripped_length.argtypes = [ctypes.c_char_p]
    service.service_stripped_length.restype = ctypes.c_long
    service.service_sum_of_squares.argtypes = [ctypes.c_long]
    service.service_sum_of_squares.restype = ctypes.c_long


def run(scenario: SimpleNamespace, worker: int) -> None:
    for _ in range(REQUESTS):
        if worker == 0:
            assert scenario.service.service_sum_of_squares(COUNT) == SUM_OF_SQUARES
        else:
            assert scenario.service.service_stripped_length(b"  camel  ") == len("camel")

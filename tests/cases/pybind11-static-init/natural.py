"""The first calls into a pybind11 function that takes an array come from a thread pool."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import vecsum


def main():
    with ThreadPoolExecutor(2) as pool:
        totals = list(pool.map(vecsum.total, [numpy.ones(n) for n in range(4)]))
    assert totals == [0, 1, 2, 3]


if __name__ == "__main__":
    main()

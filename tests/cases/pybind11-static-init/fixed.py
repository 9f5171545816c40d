"""One call on the main thread runs pybind11's static initializer before the pool starts."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import vecsum


def main():
    vecsum.total(numpy.ones(1))
    with ThreadPoolExecutor(2) as pool:
        totals = list(pool.map(vecsum.total, [numpy.ones(n) for n in range(4)]))
    assert totals == [0, 1, 2, 3]


if __name__ == "__main__":
    main()

# expect: clean
# needs: numpy
# runs: 20
"""Large enough for a threaded BLAS to use its workers."""

from concurrent.futures import ThreadPoolExecutor

import numpy

ones = numpy.ones((160, 160))
with ThreadPoolExecutor(2) as pool:
    for product in pool.map(numpy.matmul, [ones, ones], [ones, ones]):
        assert (product == 160).all()

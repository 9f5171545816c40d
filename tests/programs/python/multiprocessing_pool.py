# expect: clean
# runs: 20
"""A pool has three threads of its own, and terminates its idle workers on the way out."""

import multiprocessing


def square(number):
    return number * number


with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(square, range(4)) == [0, 1, 4, 9]

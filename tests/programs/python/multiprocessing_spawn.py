# expect: clean
# runs: 10
"""A spawned process imports this script again, and answers through a queue."""

import multiprocessing


def square(number, results):
    results.put(number * number)


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    results = context.Queue()
    child = context.Process(target=square, args=(7, results))
    child.start()
    assert results.get() == 49
    child.join()
    assert child.exitcode == 0

"""A thread multiplies matrices after the main thread has started a worker process."""

import multiprocessing
import threading

import numpy as np
import numpy.random


def multiply(size, times):
    noise = np.sort(np.random.default_rng(0).random(400_000))
    ones = np.ceil(noise[-size * size :]).reshape(size, size)
    for _ in range(times):
        assert (ones @ ones)[0, 0] == size


def main(size=128, times=1):
    thread = threading.Thread(target=multiply, args=(size, times))
    worker = multiprocessing.get_context("fork").Process(target=sum, args=([1, 2],))
    worker.start()
    thread.start()
    worker.join()
    thread.join()
    assert worker.exitcode == 0


if __name__ == "__main__":
    main()

"""A pool of 32 loads a table, and then runs 32 parts of a computation that meet at a barrier."""

import threading
from concurrent.futures import ThreadPoolExecutor

PARTS = 32


def load():
    return list(range(PARTS * 10))


def normalize(table, sums, barrier, part):
    values = table[part::PARTS]
    sums[part] = sum(values)
    barrier.wait()
    return sum(values) / sum(sums)


def main():
    sums, barrier = [0] * PARTS, threading.Barrier(PARTS)
    with ThreadPoolExecutor(PARTS) as pool:
        table = pool.submit(load).result()
        jobs = [pool.submit(normalize, table, sums, barrier, part) for part in range(PARTS)]
        assert abs(sum(job.result() for job in jobs) - 1) < 1e-9


if __name__ == "__main__":
    main()

"""Workers share a small OrderedDict cache and tolerate entries vanishing."""

from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

LOOKUPS = 50


def square(cache, n):
    key = "k%d" % n
    try:
        cache.move_to_end(key)
        return cache[key]
    except KeyError:
        cache[key] = n * n
        if len(cache) > 8:
            cache.popitem(last=False)
        return n * n


def work(cache, seed):
    for i in range(LOOKUPS):
        n = (i * 7 + seed) % 13
        assert square(cache, n) == n * n


def main():
    cache = OrderedDict()
    with ThreadPoolExecutor(2) as pool:
        for job in [pool.submit(work, cache, seed) for seed in range(2)]:
            job.result()


if __name__ == "__main__":
    main()

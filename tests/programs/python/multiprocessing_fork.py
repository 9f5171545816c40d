# expect: clean
"""Forked processes share a counter and its lock."""

import multiprocessing


def count(counter):
    for _ in range(5):
        with counter.get_lock():
            counter.value += 1


context = multiprocessing.get_context("fork")
counter = context.Value("i", 0)
children = [context.Process(target=count, args=(counter,)) for _ in range(2)]
for child in children:
    child.start()
count(counter)
for child in children:
    child.join()
assert [child.exitcode for child in children] == [0, 0]
assert counter.value == 15

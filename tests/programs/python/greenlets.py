# expect: clean
# needs: greenlet
"""Each of two threads switches between stacks of its own."""

from concurrent.futures import ThreadPoolExecutor

import greenlet


def produce():
    for number in range(10):
        greenlet.getcurrent().parent.switch(number)
    return 0


def consume(_):
    producer = greenlet.greenlet(produce)
    total = 0
    while not producer.dead:
        total += producer.switch()
    return total


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(consume, range(2))) == [45, 45]

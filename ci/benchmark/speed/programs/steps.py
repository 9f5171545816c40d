"""The same number of locked increments, shared out among threads. Arguments: threads, increments."""

import sys
import threading

count, increments = map(int, sys.argv[1:])
start = threading.Barrier(count)
lock = threading.Lock()
total = 0


def work() -> None:
    global total
    start.wait()
    for _ in range(increments // count):
        with lock:
            total += 1


threads = [threading.Thread(target=work) for _ in range(count)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert total == increments // count * count

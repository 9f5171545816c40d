"""Threads that share a counter, and collect. On a free-threaded build each collection stops the others."""

import gc
import threading

shared = {"count": 0}
lock = threading.Lock()


def add():
    gc.collect()
    with lock:
        count = shared["count"]
        gc.collect()
        shared["count"] = count + 1


threads = [threading.Thread(target=add) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert shared["count"] == 3

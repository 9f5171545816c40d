# expect: clean
"""The test and the pop are under one lock."""

import threading

jobs = ["only one"]
lock = threading.Lock()


def has_work():
    return len(jobs) > 0


def take():
    with lock:
        if has_work():
            jobs.pop()


threads = [threading.Thread(target=take) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

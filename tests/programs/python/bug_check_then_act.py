# expect: exception
# summary: IndexError
# interpreters: all
"""The last job can go between the test and the pop. Nothing there releases the GIL by itself."""

import threading

jobs = ["only one"]


def has_work():
    return len(jobs) > 0


def take_next():
    return jobs.pop()


def take():
    if has_work():
        take_next()


threads = [threading.Thread(target=take) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

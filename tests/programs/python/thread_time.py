# expect: clean
# exact: yes
# runs: 5
"""A thread's processor clock runs only while that thread does."""

import resource
import threading
import time

BUSY = 0.01


def burn():
    while time.thread_time() < BUSY:
        pass


def used():
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return time.thread_time(), usage.ru_utime + usage.ru_stime, time.process_time()


burner = threading.Thread(target=burn)
before = used()
burner.start()
burner.join()
by_clock, by_usage, by_process = (after - start for start, after in zip(before, used()))
assert by_clock < BUSY / 2 and by_usage < BUSY / 2
assert by_process >= BUSY

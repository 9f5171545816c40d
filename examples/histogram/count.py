"""Two threads count bytes with histogram.c. Plain Python all but never loses one."""

import ctypes
import threading

histogram = ctypes.CDLL("./histogram.so")
threads = [threading.Thread(target=histogram.add, args=(b"banana", 6)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert histogram.count_of(ord("a")) == 6

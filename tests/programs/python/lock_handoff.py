# expect: clean
"""A thread waits for a lock that it holds itself. Any thread may release a Lock, and one will."""

import threading

lock = threading.Lock()
lock.acquire()
threading.Timer(0.01, lock.release).start()
lock.acquire()

# expect: deadlock
# mentions: the GIL
# extension: engine.c
"""One thread holds the mutex and wants the GIL; the other holds the GIL and wants the mutex."""

import threading

import engine

worker = threading.Thread(target=engine.call_locked, args=(int,))
worker.start()
engine.wait_with_gil()
worker.join()

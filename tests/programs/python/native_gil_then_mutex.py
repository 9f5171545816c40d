# expect: clean
# extension: engine.c
"""Nobody waits for the mutex while holding the GIL."""

import threading

import engine

worker = threading.Thread(target=engine.call_locked, args=(int,))
worker.start()
engine.wait_without_gil()
worker.join()

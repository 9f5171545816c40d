# expect: clean
# runs: 2
"""Each step takes a thousand times what the clock charges for one, and the sleep must end all the same."""

import hashlib
import threading
import time

BLOCK = bytes(200_000)
stop = threading.Event()


def work():
    while not stop.is_set():
        hashlib.sha256(BLOCK).digest()


worker = threading.Thread(target=work)
worker.start()
time.sleep(0.2)
stop.set()
worker.join(timeout=5)
assert not worker.is_alive()

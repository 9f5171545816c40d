# expect: clean
# runs: 2
"""One thread works until the clock says stop, and each round takes far longer than reading the clock does."""

import json
import threading
import time

DATA = list(range(2000))


def work():
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        json.loads(json.dumps(DATA))


worker = threading.Thread(target=work)
worker.start()
worker.join()

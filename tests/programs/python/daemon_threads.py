# expect: clean
# options: --finalize always
"""The interpreter exits past daemon threads that wait for ever or poll."""

import threading
import time


def poll():
    while True:
        time.sleep(0.001)


for body in (threading.Event().wait, poll):
    threading.Thread(target=body, daemon=True).start()

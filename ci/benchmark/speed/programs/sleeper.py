"""A minute of sleep, on two threads."""

import threading
import time


def doze() -> None:
    for _ in range(60):
        time.sleep(1)


thread = threading.Thread(target=doze)
thread.start()
time.sleep(60)
thread.join()

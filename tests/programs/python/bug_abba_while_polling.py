# expect: deadlock
"""The main thread can always wake, but it will never release either lock."""

import threading
import time

first, second = threading.Lock(), threading.Lock()


def enter(lock):  # A call is where every interpreter looks for a request to switch.
    with lock:
        pass


def nest(outer, inner):
    with outer:
        enter(inner)


threads = [threading.Thread(target=nest, args=locks) for locks in [(first, second), (second, first)]]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    time.sleep(0.01)

# expect: deadlock
"""The main thread can always wake, but it will never release either lock."""

import threading
import time

first, second = threading.Lock(), threading.Lock()


def nest(outer, inner):
    with outer, inner:
        pass


threads = [threading.Thread(target=nest, args=locks) for locks in [(first, second), (second, first)]]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    time.sleep(0.01)

# expect: exception
# interpreters: gil
"""A long switch interval does not protect a thread that lets go of the GIL itself."""

import os
import sys
import threading

sys.setswitchinterval(1000)
total = 0


def same(value: int) -> int:
    os.stat(".")
    return value


def work() -> None:
    global total
    for _ in range(20):
        total = same(total) + 1


threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert total == 40, total

"""A race that comes after one-time work. Arguments: where that work is done, and perhaps `fixed`."""

import sys
import threading

lock = threading.Lock()
slots = {"free": 1}
LIBRARY = """
def used_once():
    return [number + 1000 for number in range(150)]
for line in range(1200):
    type(used_once)(used_once.__code__.replace(co_firstlineno=100 * line), globals())()
"""


def warm_up():
    """Stands for a heavy import: much code outside the project, each piece of which runs once."""
    with open("beginnings", "a") as log:
        log.write(".")
    exec(compile(LIBRARY, "<library>", "exec"), {})
    return [slots]


def take():
    if slots.get("free"):
        del slots["free"]


def take_under_lock():
    with lock:
        take()


def race():
    threads = [threading.Thread(target=take_under_lock if "fixed" in sys.argv else take) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


worker = threading.Thread(target=warm_up if sys.argv[1] == "worker" else int)
worker.start()
worker.join()
if sys.argv[1] == "main":
    warm_up()
race()

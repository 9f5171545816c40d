"""Relies on when local variables die, and on what locals() holds.

A survey's failure is not reported, so what goes wrong is written to the file `surprises`.
"""

import threading
import weakref

shared = {"count": 0}
lock = threading.Lock()
own = threading.local()


class Thing:
    pass


def is_freed_when_deleted():
    thing = Thing()
    own.reference = weakref.ref(thing)
    del thing
    return own.reference() is None


def is_freed_when_its_cell_is_set():
    thing = Thing()
    own.reference = weakref.ref(thing)

    def forget():
        nonlocal thing
        thing = None

    forget()
    return own.reference() is None


def keeps_the_result_of_locals(first=1):
    variables = locals()
    return first == 1 and "first" in variables


def keeps_what_exec_has_defined(first=1):
    exec("added = 2")
    before = "added" in locals()
    return first == 1 and ("added" in locals()) == before


def work():
    checks = (
        is_freed_when_deleted,
        is_freed_when_its_cell_is_set,
        keeps_the_result_of_locals,
        keeps_what_exec_has_defined,
    )
    with open("surprises", "a") as surprises:
        surprises.writelines(f"{check.__name__}\n" for check in checks if not check())
    with lock:
        shared["count"] += 1


threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

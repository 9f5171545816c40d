"""The program under test, as a peer's driver sees it, with no part of the runtime in the process.

A driver's arguments are NAME SOURCE FOLDER ENTRY COUNTER SEED STRATEGY. It exits 0 when it has nothing left
to try, and otherwise on a failure. Start-up is charged to the peer, so this imports next to nothing.
"""

from __future__ import annotations

import gc
import os
import sys
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn

NAME, SOURCE, FOLDER, ENTRY, COUNTER, SEED, STRATEGY = sys.argv[1:8]
IS_SCENARIO = "/" in NAME


def fail(error: BaseException | str | None) -> NoReturn:
    if isinstance(error, BaseException):
        sys.__excepthook__(type(error), error, error.__traceback__)
    else:
        print(error, file=sys.__stderr__, flush=True)
    os._exit(1)


def load() -> Any:
    """A case's module, or a scenario that has been set up. Either has a main() that makes one run."""
    threading.excepthook = lambda uncaught: fail(uncaught.exc_value)
    sys.path.insert(0, FOLDER)
    if IS_SCENARIO:
        from player import Scenario

        return Scenario()
    return __import__(ENTRY[: -len(".py")])


def turn_knobs() -> None:
    """After the imports, which they would only slow down."""
    sys.setswitchinterval(1e-6)
    gc.set_threshold(5)


def run_counter() -> Callable[[], None]:
    """Ends start-up, and returns the function that counts a finished run, with no system call."""
    import mmap

    with open(COUNTER, "r+b") as file:
        runs = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
    runs[0] = 1  # the file holds one more than the runs, and 0 during start-up

    def count() -> None:
        runs[0] += 1

    return count

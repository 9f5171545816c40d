"""What each thread does, whichever library makes the events."""

from typing import Callable

COPIES = 3
SIZE = 32


def copy_repeatedly(enqueue_copy: Callable[[], object]) -> None:
    for _ in range(COPIES):
        # One event is caught in a cycle, as in the report, and is left to the collector.
        cycle = [enqueue_copy()]
        cycle.append(cycle)
        # Nobody waits for the other, so its last reference goes at once.
        enqueue_copy()

"""Tells from outside whether a test's plain run has stopped for good. A search then finds out why."""

from __future__ import annotations

import contextlib
import os
import platform
from pathlib import Path

# System calls by their numbers, as /proc/PID/task/TID/syscall gives them.
NUMBERS = {
    "x86_64": ("202", ("61", "247"), ("35", "230")),
    "aarch64": ("98", ("260", "95"), ("101", "115")),
}
FUTEX, WAITS_FOR_CHILD, SLEEPS = NUMBERS.get(platform.machine(), ("", (), ()))
TIMEOUT_FIELD = 4  # of a futex call, after its number and three other arguments

LOOK_EVERY = 0.25  # seconds
# Seconds for which all threads must wait with no timeout. Only a signal or another program can end that.
CERTAIN_AFTER = 1.5
# The same where some of them do wake up, as a poller does, or a thread that waits for the GIL.
LIKELY_AFTER = 20.0
IDLE_SHARE = 0.05  # of a processor, below which those that wake up are taken to do nothing


def children_of(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):  # The process, or below one of its threads, may end at any moment.
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                found += map(int, (task / "children").read_text().split())
    return found


def family_of(pid: int) -> list[int]:
    return [pid, *(member for child in children_of(pid) for member in family_of(child))]


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def waits_for_ever(call: list[str]) -> bool:
    return call[0] in WAITS_FOR_CHILD or (call[0] == FUTEX and call[TIMEOUT_FIELD] == "0x0")


class Watch:
    """Of one test in one process. It counts looks and not time, so a pause by Ctrl-Z does not count."""

    def __init__(self, pid: int, background: list[int]) -> None:
        self.pid, self.background = pid, set(map(str, background))
        self.seconds = self.blocked = self.idle = 0.0
        self.used = self.used_when_busy = 0.0

    def is_stuck(self, limit: float | None) -> bool:
        self.seconds += LOOK_EVERY
        try:
            family = family_of(self.pid)
            used = sum(map(processor_seconds, family))
            calls = [
                (task / "syscall").read_text().split()
                for pid in family
                for task in Path(f"/proc/{pid}/task").iterdir()
                if task.name not in self.background
            ]
        except OSError:  # A thread has just ended, or this system does not show system calls.
            used, calls = self.used, [["running"]]
        is_blocked = all(map(waits_for_ever, calls)) and used == self.used
        is_idle = (
            any(call[0] == FUTEX and waits_for_ever(call) for call in calls)
            and all(call[0] in (FUTEX, "running", *SLEEPS, *WAITS_FOR_CHILD) for call in calls)
            and used - self.used_when_busy < IDLE_SHARE * LIKELY_AFTER
        )
        self.blocked = self.blocked + LOOK_EVERY if is_blocked else 0
        # On a crowded machine, a thread that has work to do may get as little of a processor as a poller.
        wants_processor = ["running"] in calls
        self.idle = self.idle + LOOK_EVERY * (not wants_processor) if is_idle else 0
        self.used, self.used_when_busy = used, self.used_when_busy if is_idle else used
        is_late = limit is not None and self.seconds > limit
        return self.blocked >= CERTAIN_AFTER or self.idle >= LIKELY_AFTER or is_late

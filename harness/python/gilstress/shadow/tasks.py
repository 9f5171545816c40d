"""Tells the tasks of an event loop apart, whatever library runs them. A task is its outermost coroutine."""

from __future__ import annotations

from _thread import get_ident

from .things import TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Callable

COROUTINE = 0x80  # inspect.CO_COROUTINE


class Tasks:
    def __init__(self, log: Callable[..., None]) -> None:
        self.log = log
        self.starts: dict[int, int] = {}  # the offset at which each code begins, as opposed to resuming
        self.numbers: dict[int, int] = {}  # by the identity of a coroutine's frame, which may be used again
        self.count = 0
        self.announced = 0, 0

    def enter(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_flags & COROUTINE and self.starts.setdefault(id(code), frame.f_lasti) == frame.f_lasti:
            self.count += 1
            self.numbers[id(frame)] = self.count

    def announce(self, frame: FrameType | None) -> None:
        """Logs which task the frame belongs to, unless the last use was by the same one."""
        number, name = 0, ""
        while frame and self.count:
            if frame.f_code.co_flags & COROUTINE:
                number, name = self.numbers.get(id(frame), 0), frame.f_code.co_name
            frame = frame.f_back
        if self.count and self.announced != (get_ident(), number):
            self.announced = get_ident(), number
            self.log(TASK, 0, number, name, "", False)

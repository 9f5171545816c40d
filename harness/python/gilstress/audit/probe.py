"""Tries unknown code in forked children, so that a crash or a hang costs one attempt and no more."""

from __future__ import annotations

import contextlib
import itertools
import json
import mmap
import os
import select
import shutil
import signal
import struct
import time
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, NoReturn

PATIENCE = 2.0  # seconds for one attempt
SET_UP_PATIENCE = 60.0
MOST_STRIKES = 6  # An attempt that ends its child is a strike. After so many, the task is given up.
STRIKES_FOR_A_HANG = 3  # A hang counts for more, since it takes the whole of PATIENCE.
POLL_SECONDS = 0.05  # between looks at a silent child
EXIT_SECONDS = 0.001  # between looks at a child that has closed its pipe
LEFT_FILES = 99  # a child's exit status
# Where the child has got to: the task, the attempt within it, and that attempt's text.
POSITION = struct.Struct("ii256p")
SETTING_UP = -1


@dataclass
class Task:
    """Both functions run in the child. `judge` returns None or raises if an attempt gives nothing."""

    attempts: Callable[[], Iterable[Any]]
    judge: Callable[[Any], Any]
    wanted: int = 1
    results: list[Any] = field(default_factory=list)
    error: str = ""  # the first exception
    accident: str = ""  # the first attempt that the child did not survive
    strikes: int = 0
    has_hung: bool = False


class Clock:
    """The time that the search would have taken on an idle machine, so that a busy one finds as much."""

    carried = 0.0  # what hung attempts have cost; in a child, also all that its parent had spent

    @classmethod
    def now(cls) -> float:
        return sum(os.times()[:4]) + cls.carried


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]


def describe_ending(status: int | None) -> str:
    if status is None:
        return "hangs"
    if not os.WIFSIGNALED(status):
        return "leaves files behind" if os.WEXITSTATUS(status) == LEFT_FILES else "ends the process"
    if os.WTERMSIG(status) == signal.SIGSYS:
        return "was stopped from reaching outside"
    return f"crashes ({signal.strsignal(os.WTERMSIG(status))})"


def empty_folder(folder: str) -> None:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)


class Prober:
    """`set_up` runs first in each child. Unless `trusted`, an attempt must be quick and leave no file."""

    def __init__(self, scratch: str, set_up: Callable[[], object], trusted: bool = False) -> None:
        self.scratch, self.set_up, self.trusted = scratch, set_up, trusted
        self.position = mmap.mmap(-1, POSITION.size)

    def run(self, tasks: list[Task], deadline: float = float("inf")) -> None:
        """Fills in what came of each task. No attempt is begun once the Clock has passed the deadline."""
        index = step = 0
        while index < len(tasks) and Clock.now() < deadline:
            POSITION.pack_into(self.position, 0, index, SETTING_UP, b"set-up")
            reader, writer = os.pipe()
            now, child = Clock.now(), os.fork()
            if not child:
                Clock.carried = now
                self.work(tasks, index, step, writer, deadline)
            os.close(writer)
            output, status = self.watch(child, reader)
            os.close(reader)
            empty_folder(self.scratch)
            for line in output.split(b"\n")[:-1]:
                number, result, error = json.loads(line)
                tasks[number].error = tasks[number].error or error
                tasks[number].results += [] if error else [result]
            index, step, text = POSITION.unpack(self.position)
            if index < len(tasks):
                task = tasks[index]
                task.accident = task.accident or f"{text.decode(errors='ignore')} {describe_ending(status)}"
                task.has_hung |= status is None
                task.strikes += STRIKES_FOR_A_HANG if status is None else 1
                given_up = task.strikes >= MOST_STRIKES or step == SETTING_UP
                index, step = (index + 1, 0) if given_up else (index, step + 1)

    def watch(self, child: int, reader: int) -> tuple[bytes, int | None]:
        """What the child reported, and its wait status, which is None if it hung."""
        output, last, since = b"", None, time.monotonic()
        while True:
            ended, status = os.waitpid(child, os.WNOHANG)
            if select.select([reader], [], [], 0 if ended else POLL_SECONDS)[0]:
                data = os.read(reader, 1 << 20)
                output += data
                time.sleep(0 if data else EXIT_SECONDS)
            if ended:
                return output, status
            position = POSITION.unpack(self.position)[:2]
            patience = SET_UP_PATIENCE if self.trusted or position[1] == SETTING_UP else PATIENCE
            if position != last:
                last, since = position, time.monotonic()
            elif time.monotonic() - since > patience:
                os.kill(child, signal.SIGKILL)
                usage = os.wait4(child, 0)[2]
                # If it hung in a loop, the Clock has that time already, as processor time.
                Clock.carried += max(0.0, patience - usage.ru_utime - usage.ru_stime)
                return output, None

    def work(self, tasks: list[Task], first: int, skipped: int, writer: int, deadline: float) -> NoReturn:
        try:
            self.set_up()
            for index in range(first, len(tasks)):
                POSITION.pack_into(self.position, 0, index, SETTING_UP, b"looking at it")
                if Clock.now() < deadline:
                    with contextlib.suppress(Exception):
                        self.attempt(tasks[index], index, skipped if index == first else 0, writer, deadline)
            POSITION.pack_into(self.position, 0, len(tasks), 0, b"")
        finally:
            os._exit(0)

    def attempt(self, task: Task, index: int, skipped: int, writer: int, deadline: float) -> None:
        own_id, files = os.getpid(), os.listdir(self.scratch)
        for step, attempt in itertools.islice(enumerate(task.attempts()), skipped, None):
            if len(task.results) >= task.wanted or Clock.now() >= deadline:
                return
            POSITION.pack_into(self.position, 0, index, step, str(attempt).encode(errors="replace"))
            result, error = None, ""
            try:
                result = task.judge(attempt)
            except BaseException as raised:  # a Rust panic is no Exception
                error = "" if task.error else describe_error(raised)
            if os.getpid() != own_id:
                os._exit(0)
            if result is not None and not self.trusted and os.listdir(self.scratch) != files:
                os._exit(LEFT_FILES)
            if result is not None or error:
                os.write(writer, json.dumps([index, result, error]).encode() + b"\n")
                task.error = task.error or error
                task.results += [] if error else [result]

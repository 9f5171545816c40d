"""Keeps a crash or a deadlock in one test's plain run from ending the suite.

pytest forks before it imports any conftest file. The child goes on as pytest, and the parent is the *guard*.
Each process that runs tests names its current test in a file, its *beat*. The guard kills a process whose
test is stuck. If its own child dies in a test, it forks another, which goes on from there with journal.py. A
worker of xdist is replaced by xdist.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NoReturn

from . import stuck
from .command import PR_SET_PDEATHSIG, prctl
from .signs import other_threads

PR_SET_CHILD_SUBREAPER = 36
FROM_TERMINAL = 0x80  # SI_KERNEL: the child has had such a signal too
PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
BEAT_SIZE = 1 << 20  # bytes, of which only those that are written take memory
STUCK = "stuck"

folder: str | None = None  # holds the beats and the journal, if there is a guard
ended: list[int] = []  # the earlier children of the guard, each of which died in a test
FIRST_THREADS = other_threads() if "PYTEST_XDIST_WORKER" in os.environ else []


class Beat:
    """A line with the threads that are not the test's, and a line with the test's Subject or with nothing."""

    def __init__(self, place: str, background: list[int]) -> None:
        with open(os.path.join(place, f"{os.getpid()}.beat"), "w+b") as file:
            file.truncate(BEAT_SIZE)
            self.memory = mmap.mmap(file.fileno(), BEAT_SIZE)
        self.first_line = json.dumps(background)

    def set(self, subject: str) -> None:
        text = f"{self.first_line}\n{subject}\n".encode()
        if len(text) <= BEAT_SIZE:
            self.memory[: len(text)] = text


def read_beat(path: Path) -> tuple[list[int], list[Any]] | None:
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        return json.loads(file.readline()), json.loads(file.readline())
    return None


def last_tests() -> dict[str, tuple[list[Any], str]]:
    """By node id, the Subject of each test that a process is in or has died in, and how it died if known."""
    found = {}
    for path in sorted(Path(folder).glob("*.beat")) if folder else ():
        beat, ending = read_beat(path), path.with_suffix(".ending")
        if beat:
            found[beat[1][0]] = beat[1], ending.read_text() if ending.exists() else ""
    return found


def kill_all(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


class Guard:
    def __init__(self, place: str, limit: float | None) -> None:
        self.folder, self.limit = Path(place), limit
        self.watches: dict[tuple[int, str], stuck.Watch] = {}
        self.is_stopping = False

    def look(self, child: int) -> None:
        watches = {}
        for pid in stuck.family_of(child):
            beat = read_beat(self.folder / f"{pid}.beat")
            if beat:
                key = pid, beat[1][0]
                watches[key] = self.watches.get(key) or stuck.Watch(pid, beat[0])
                if watches[key].is_stuck(self.limit):
                    (self.folder / f"{pid}.ending").write_text(STUCK)
                    kill_all(stuck.family_of(pid))
        self.watches = watches

    def wait_for(self, child: int) -> int:
        while True:
            got = signal.sigtimedwait({*PASSED_ON, signal.SIGCHLD}, stuck.LOOK_EVERY)
            if not got:
                self.look(child)
            elif got.si_signo in PASSED_ON:
                self.is_stopping = True
                if got.si_code != FROM_TERMINAL:
                    os.kill(child, got.si_signo)
            # Orphans come to us, so that those of a crash can be found.
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                if pid == child:
                    return status

    def died_in_a_test(self, child: int, status: int) -> bool:
        if (
            self.is_stopping
            or signal.sigpending() & PASSED_ON
            or not read_beat(self.folder / f"{child}.beat")
        ):
            return False
        ending = self.folder / f"{child}.ending"
        if not ending.exists():
            how = f"signal {os.WTERMSIG(status)} ({signal.strsignal(os.WTERMSIG(status) or 1)})"
            ending.write_text(how if os.WIFSIGNALED(status) else f"exit status {os.WEXITSTATUS(status)}")
        kill_all(stuck.family_of(os.getpid())[1:])
        return True

    def end_as(self, status: int) -> NoReturn:
        shutil.rmtree(self.folder, ignore_errors=True)
        if os.WIFSIGNALED(status):
            with contextlib.suppress(OSError):  # SIGKILL has no other handler.
                signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {os.WTERMSIG(status)})
            os.kill(os.getpid(), os.WTERMSIG(status))
        os._exit(os.WEXITSTATUS(status))


def start(limit: float | None) -> None:
    """Returns in the child. Does nothing where a fork would lose a thread."""
    global folder
    if folder or threading.active_count() > 1 or "PYTEST_XDIST_WORKER" in os.environ:
        return
    folder = tempfile.mkdtemp(prefix="gilstress-pytest-")
    guard = Guard(folder, limit)
    sys.stdout.flush()
    sys.stderr.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*PASSED_ON, signal.SIGCHLD})
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    prctl(PR_SET_CHILD_SUBREAPER, 1)()
    for child in iter(os.fork, 0):
        status = guard.wait_for(child)
        if not guard.died_in_a_test(child, status):
            guard.end_as(status)
        ended.append(child)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)

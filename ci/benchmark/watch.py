"""Runs copies of a peer side by side until one fails, and says when and how."""

from __future__ import annotations

import math
import os
import select
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

from .processes import Child

HANG_FACTOR = 10  # times the usual length of a run
SHORTEST_HANG = 0.25
# Further seconds without progress, which the peer is not charged. A twin gets more, since a mere stall of the
# machine would there cost the peer its finds.
CONFIRMATION, TWIN_CONFIRMATION = 1.0, 5.0
POLL = 0.01


@dataclass
class Verdict:
    seconds: float | None  # to the first failure; None for a miss
    runs: int
    failure: str = ""
    output: str = ""


@dataclass
class Launch:
    command: Callable[[int, Path], list[str]]  # from a copy's number and the file in which it counts its runs
    variables: Mapping[str, object]
    restarts: bool
    confirmation: float = CONFIRMATION


class Copy:
    """A process that makes run after run, or a succession of processes that make one each."""

    def __init__(self, launch: Launch, number: int, folder: Path, usual_first: float) -> None:
        self.launch, self.folder, self.usual_first = launch, folder / str(number), usual_first
        self.folder.mkdir()
        self.counter, self.log = self.folder / "runs", self.folder / "stderr"
        self.counter.write_bytes(bytes(8))
        self.command = launch.command(number, self.counter)
        self.runs, self.done = 0, False
        # When the first run began, and when the one in progress did.
        self.began = self.progress = time.monotonic() if launch.restarts else math.inf
        self.start()

    def start(self) -> None:
        variables = {**self.launch.variables, "TMPDIR": self.folder}
        with open(self.log, "wb") as log:
            self.child = Child(self.command, self.folder, variables, subprocess.DEVNULL, log)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def look(self, now: float) -> None:
        runs = -1 if self.launch.restarts else int.from_bytes(self.counter.read_bytes(), "little") - 1
        if runs >= 0 and self.began == math.inf:
            self.began = self.progress = now
        if runs > self.runs:
            self.runs, self.progress = runs, now

    def reap(self, now: float) -> str | None:
        """Returns the failure with which the process ended, if any."""
        status = self.child.stop()
        if status:
            return signal.Signals(-status).name if status < 0 else f"exit status {status}"
        if "Exception in thread" in self.output():
            return "exception in a thread"
        self.done = not self.launch.restarts
        if self.launch.restarts:
            self.runs, self.progress = self.runs + 1, now
            self.start()
        return None

    def usual_run(self) -> float:
        return (self.progress - self.began) / self.runs if self.runs else self.usual_first

    def hangs_at(self) -> float:
        """When the run in progress will count as hung."""
        return self.progress + max(HANG_FACTOR * self.usual_run(), SHORTEST_HANG)


class Watch:
    """`usual_first` stands for the length of a run until a copy has finished one."""

    def __init__(self, launch: Launch, copies: int, usual_first: float = math.inf) -> None:
        self.launch, self.count, self.usual_first = launch, copies, usual_first
        self.copies: list[Copy] = []

    def runs(self) -> int:
        return sum(copy.runs for copy in self.copies)

    def search(self, budget: float, enough_runs: float = math.inf) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as scratch:
            start = time.monotonic()
            try:
                for number in range(self.count):
                    self.copies.append(Copy(self.launch, number, Path(scratch), self.usual_first))
                moment, failure, output = self.first_failure(start + budget, enough_runs)
            finally:
                for copy in self.copies:
                    copy.child.stop()
        if moment > start + budget:
            return Verdict(None, self.runs())
        return Verdict(moment - start, self.runs() + 1, failure, output)

    def first_failure(self, end: float, enough_runs: float) -> tuple[float, str, str]:
        while self.runs() < enough_runs and not all(copy.done for copy in self.copies):
            live = [copy for copy in self.copies if not copy.done]
            ended = select.select([copy.child.ended for copy in live], [], [], POLL)[0]
            now = time.monotonic()
            for copy in live:
                copy.look(now)
            # A run that is overdue already came first, whatever another copy finds while it is confirmed.
            hung = min(copy.hangs_at() for copy in live)
            for copy in live:
                failure = copy.reap(now) if copy.child.ended in ended else None
                if failure:
                    return min(now, hung), failure, copy.output()
            if now >= hung + self.launch.confirmation and not ended:
                return hung, "hang", ""
            if now >= end and hung > end:
                break
        return math.inf, "", ""

    def time_first_run(self, patience: float) -> float:
        self.search(patience, enough_runs=1)
        return min(copy.usual_run() for copy in self.copies)


def cores() -> int:
    return len(os.sched_getaffinity(0))

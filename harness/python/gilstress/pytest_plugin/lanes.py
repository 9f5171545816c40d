"""Gives the turns of a suite's search to its lanes. A *lane* is a series, and a thread that waits for it."""

from __future__ import annotations

import concurrent.futures
import time
from typing import Any, Iterator

import pytest

from .budget import Budget, Candidate, Clock
from .command import Answer
from .search import Search
from .series import Series
from .telling import Progress
from .turn import Turn

LOOK_EVERY = 0.2  # seconds between two updates of the progress line


def needs_own_pytest(test: Candidate) -> bool:
    return bool(test.to_confirm or test.is_alone)


class Lanes:
    def __init__(
        self, config: pytest.Config, given: dict[str, Any], program: str, clock: Clock, tests: list[Candidate]
    ) -> None:
        self.config, self.given, self.program, self.clock = config, given, program, clock
        self.files = list(dict.fromkeys(test.subject.file for test in tests))
        self.budget, self.progress = Budget(config, given, tests), Progress(config, tests)
        self.series: list[Series] = []
        self.running: dict[concurrent.futures.Future[float], tuple[Turn, Series | None]] = {}
        self.pool: Any = None

    def take(self, turn: Turn, series: Series | None) -> float:
        """Runs on a thread of the pool, and returns the seconds that count against the test."""
        began = time.monotonic()
        if series:
            turn.take(series)
        else:
            for each in self.series:
                each.tear_down()
            turn.take_alone()
        return time.monotonic() - began - turn.start_up_seconds

    def begin_turn(self) -> bool:
        """A turn in a pytest of the test's own waits for all others to end, and they wait for it."""
        busy = [series for _, series in self.running.values()]
        idle = [series for series in self.series if series not in busy]
        if not idle or None in busy or self.clock.is_cancelled:
            return False
        test = self.budget.choose(has_time=self.clock.seconds_left() > 0)
        if not test or (needs_own_pytest(test) and busy):
            return False
        self.budget.begin_turn(test, self.clock.seconds_left() * len(self.series))
        turn = Turn(self.config, self.given, self.program, test, self.clock)
        series = None if needs_own_pytest(test) else idle[0]
        self.running[self.pool.submit(self.take, turn, series)] = turn, series
        return True

    def failures(self, count: int) -> Iterator[tuple[Candidate, Search, Answer]]:
        self.pool = concurrent.futures.ThreadPoolExecutor(count, "gilstress")
        while len(self.series) < count:
            self.series.append(Series(self.config, self.program, self.given, self.files))
        while True:
            while self.begin_turn():
                continue
            if not self.running:
                return
            self.progress.show(self.clock.seconds_left())
            for done in concurrent.futures.wait(self.running, LOOK_EVERY, "FIRST_COMPLETED").done:
                turn = self.running.pop(done)[0]
                self.budget.end_turn(turn.test, done.result())
                if turn.failed:
                    self.progress.clear()
                    yield (turn.test, *turn.failed)

    def close(self) -> None:
        self.clock.is_cancelled = True
        if self.pool:
            self.pool.shutdown()
        for series in self.series:
            series.close()
        self.progress.clear()
        self.budget.remember()

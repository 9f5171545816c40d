"""Shares the time of a suite's search among its tests, and remembers in pytest's cache what each has had.

The test that has had the least time for its weight comes next, for a *turn* twice as long as its last.
So every test has a few runs before any has many, and quick tests get more runs than slow ones.
"""

from __future__ import annotations

import collections
import contextlib
import hashlib
import math
import os
import statistics
import time
from typing import Any

import pytest

from . import signs
from .pinned import SeenInSeries
from .settings import STARTED
from .subject import Subject

# By default, pytest ends at so many times the length of its plain run, plus so many seconds.
TIMES_PLAIN, ADDED_SECONDS = 2.0, 10.0
# Explaining the first failure adds at most so many seconds to that. A suite with one race then still ends
# within three times its plain run plus 15 s.
FOR_FIRST_FAILURE = 4.0
# With --stress-threads nearly every test is searched, and each adds this much, up to the second figure.
SECONDS_PER_THREADED_TEST, MOST_FOR_THREADS = 5.0, 300.0
# Under the default budget a test has had enough after so many runs: if it has threads, and if it has not.
ENOUGH_RUNS, ENOUGH_SERIAL_RUNS = 1000, 300
CLEANUP_SECONDS = 0.3  # before the end of the budget, to end the series and write the reports

WEIGHTS = {
    signs.THREADS: 1.0,
    signs.OLDER_THREADS: 0.25,
    signs.PROCESSES: 0.25,
    signs.FINALIZERS: 0.25,
    signs.DESTRUCTORS: 0.02,
}
CHANGED_WEIGHT = 4  # times as much, for a test that is new, was edited, or failed last time
# A target has these fields, and for each another whose name ends in _tried.
CONFLICTS = ("native_conflicts", "python_conflicts")
# The weight is multiplied by the first while conflicts are untried, and by the second once none is.
UNTRIED_WEIGHT, ALL_TRIED_WEIGHT = 2.0, 0.5
LEAST_NOVELTY = 0.1  # The share of runs with a new schedule is a factor of the weight too, down to this.
# The cases of one function, and less so the tests of one file, are likely to show the same bug. So this much
# of the time that they have all had counts against each.
FUNCTION_SHARE, FILE_SHARE = 0.5, 0.05
EDITED_AFTER = 60  # seconds by which a file is newer than most, if it was edited and not just checked out
SHORTEST_TURN, LONGEST_FIRST_TURN, LONGEST_TURN = 0.1, 2.0, 60.0  # seconds
RUNS_IN_A_TURN = 4  # at least, after the first turn, since each begins with a run that forces nothing
HEAD_START = 0.5  # seconds that a changed test has before those that the cache knows


class Candidate:
    """A test that has something to search."""

    def __init__(self, found: dict[str, Any]) -> None:
        self.subject = Subject(*found["subject"])
        self.signs: list[str] = found["signs"]
        self.plain_seconds: float = found["seconds"]
        self.digest: str = found["digest"]
        self.thread_died: bool = found["thread_died"]
        self.leaves_threads: bool = found["leaves_threads"]
        self.function = self.subject.nodeid.partition("[")[0]
        self.weight = max(WEIGHTS[sign] for sign in self.signs)
        self.factor = 1.0  # of the weight, from what the latest turn showed
        self.earlier_turns, self.earlier_seconds = 0, 0.0  # from the cache
        self.handicap = 0.0  # seconds that it is taken to have had already
        self.turns, self.seconds, self.turn_length = 0, 0.0, 0.0
        self.share = 0.0  # seconds of the budget that were its part when its latest turn began
        self.is_open, self.is_busy = True, False
        self.after_earlier = False  # It needs the earlier tests of its file.
        self.is_alone = False  # It needs a pytest of its own.
        self.is_suspect = False  # A run of it has failed.
        self.unrepeated = 0  # how often its own pytest has not repeated such a failure
        # The target of that turn, and the run's schedule, until its own pytest has looked.
        self.to_confirm: dict[str, Any] | None = None
        self.schedule: SeenInSeries | None = None
        self.target: dict[str, Any] | None = None  # the sum of its turns, as in the result file
        self.notes: list[str] = []
        self.unsearched = ""  # why, if it has had no search to speak of

    @property
    def runs(self) -> int:
        return int(self.target["runs"]) if self.target else 0


class Clock:
    """How much of the budget is left."""

    def __init__(self, given: float | None) -> None:
        self.given = given
        self.deadline = 0.0
        self.is_cancelled = False
        self.most_for_failure = FOR_FIRST_FAILURE

    def end_plain_run(self, tests: list[Candidate]) -> None:
        threaded = sum(test.subject.threads > 1 for test in tests)
        default = TIMES_PLAIN * (time.monotonic() - STARTED) + ADDED_SECONDS
        default += min(SECONDS_PER_THREADED_TEST * threaded, MOST_FOR_THREADS)
        if (
            threaded
        ):  # Failures are expected then, and explaining one must not cost the other tests their time.
            self.most_for_failure = math.inf
        self.deadline = STARTED + (self.given or default) - CLEANUP_SECONDS

    def seconds_left(self) -> float:
        return 0 if self.is_cancelled else self.deadline - time.monotonic()

    def extend(self, seconds: float) -> None:
        """The default budget grows by the time that it takes to explain a failure."""
        if not self.given:
            self.deadline += min(seconds, self.most_for_failure)
        self.most_for_failure = math.inf

    def enough_runs(self, test: Candidate) -> int | None:
        if self.given:
            return None
        return ENOUGH_RUNS if {*signs.ANY_THREADS, signs.PROCESSES} & set(test.signs) else ENOUGH_SERIAL_RUNS


class Budget:
    def __init__(self, config: pytest.Config, given: dict[str, Any], candidates: list[Candidate]) -> None:
        self.candidates = candidates
        self.spent: dict[str, float] = collections.defaultdict(float)  # by function and by file
        self.cache = getattr(config, "cache", None)
        # What one seed, shard or number of threads has tried says nothing about another.
        search = ascii([given.get(name) for name in ("seed", "shard", "threads")])
        self.key = "gilstress/tried-" + hashlib.sha256(search.encode()).hexdigest()[:8]
        stored = self.cache.get(self.key, {}) if self.cache else {}
        self.tried: dict[str, Any] = stored if isinstance(stored, dict) else {}
        if self.tried:
            self.recall()
        else:
            self.prefer_edited_files(config)

    def recall(self) -> None:
        known = []
        for each in self.candidates:
            with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError):
                digest, turns, seconds = self.tried[each.subject.nodeid]
                if digest == each.digest and 0 <= int(turns) < 2**32 and 0 <= float(seconds or 0) < 2**32:
                    each.earlier_turns, each.earlier_seconds = int(turns), float(seconds or 0)
            if each.earlier_seconds:
                known.append(each)
            elif self.tried.get(each.subject.nodeid) != [each.digest, 0, 0]:  # which was never reached
                each.weight *= CHANGED_WEIGHT
        least = min((each.earlier_seconds / each.weight for each in known), default=0)
        for each in known:
            each.handicap = each.earlier_seconds - least * each.weight + HEAD_START

    def prefer_edited_files(self, config: pytest.Config) -> None:
        times = {}
        for file in {each.subject.file for each in self.candidates}:
            with contextlib.suppress(OSError):
                times[file] = os.path.getmtime(config.invocation_params.dir / file)
        usual = statistics.median_low(times.values()) if times else 0
        for each in self.candidates:
            if times.get(each.subject.file, 0) > usual + EDITED_AFTER:
                each.weight *= CHANGED_WEIGHT

    def remember(self) -> None:
        for each in self.candidates:
            if each.is_suspect:  # It comes first next time, with the seed that made it fail.
                entry = [each.digest, each.earlier_turns + max(each.turns - 1, 0), None]
            else:
                entry = [
                    each.digest,
                    each.earlier_turns + each.turns,
                    round(each.earlier_seconds + each.seconds, 3),
                ]
            self.tried[each.subject.nodeid] = entry
        if self.cache:
            self.cache.set(self.key, self.tried)

    def claim(self, each: Candidate) -> float:
        shared = FUNCTION_SHARE * self.spent[each.function] + FILE_SHARE * self.spent[each.subject.file]
        had = SHORTEST_TURN + each.plain_seconds + each.handicap + each.seconds + shared
        return each.weight * each.factor / had

    def choose(self, has_time: bool) -> Candidate | None:
        """A failure that has been seen is looked into even when the time is up."""
        waiting = [each for each in self.candidates if each.is_open and not each.is_busy]
        suspect = next((each for each in waiting if each.to_confirm), None)
        return suspect or max(waiting if has_time else [], key=self.claim, default=None)

    def begin_turn(self, chosen: Candidate, seconds_left: float) -> None:
        share = seconds_left * chosen.weight / sum(each.weight for each in self.candidates if each.is_open)
        chosen.share = share
        length = 2 * chosen.turn_length or min(share / 2, LONGEST_FIRST_TURN)
        length = max(length, RUNS_IN_A_TURN * chosen.seconds / chosen.runs if chosen.runs else 0)
        chosen.turn_length = max(SHORTEST_TURN, min(length, LONGEST_TURN, seconds_left))
        chosen.is_busy = True

    def end_turn(self, each: Candidate, seconds: float) -> None:
        each.is_busy = False
        each.turns += not each.to_confirm  # The confirming belongs to the same turn, and has its seed.
        each.seconds += seconds
        self.spent[each.function] += seconds
        self.spent[each.subject.file] += seconds


def promise_of(target: dict[str, Any]) -> float:
    """How much another turn is worth after this one, as a factor of the weight."""
    novelty = max(LEAST_NOVELTY, target["schedules"] / max(target["runs"], 1))
    if any(target[name] > target[f"{name}_tried"] for name in CONFLICTS):
        return UNTRIED_WEIGHT
    return float(novelty * ALL_TRIED_WEIGHT if any(target[name] for name in CONFLICTS) else novelty)

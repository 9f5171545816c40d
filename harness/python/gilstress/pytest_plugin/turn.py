"""One turn of one test in a suite's search, and what follows if a run of it fails.

A series only detects. A failure counts once a pytest of the test's own has found it too, since that search
has the controls, and makes the replay.
"""

from __future__ import annotations

import time
from typing import Any

import pytest

from . import signs
from .budget import CONFLICTS, SHORTEST_TURN, Candidate, Clock, promise_of
from .command import Answer, CannotTest
from .pinned import SeenInSeries
from .request import SKIPPED, XFAILED, Request
from .search import AFTER_EARLIER, Search, cause, may_be_a_leak
from .series import Order, Series

NO_BUDGET = "the budget ended first"
TOO_SLOW = "too slow"
NO_CHOICE = "nothing to interleave, as no two threads could run at once"
NOT_REPEATABLE = "its outcome depends on more than the schedule, such as on a file that runs leave behind"
UNREPEATED = "A run failed, but a search of the test alone did not repeat that, so it is not counted: "
MILD = ("exception", "deadlock", "hang", "exit")  # the failures that a missing or a left file can cause

ANY_NUMBER = 2**62  # of runs
SEED_STEP = 1_000_003  # between a test's turns, so that nearby seeds of the user's share none
EXITS_FROM_TURN = 2  # The interpreter's exit takes as long as many runs, so the first turns leave it out.
# A run's timeout is this many seconds, or so many times what the test has taken plainly or in all its turns.
# Its share of the budget bounds the second of these, so that one heavy test cannot take the time of many.
SHORTEST_TIMEOUT, TIMES_PLAIN, TIMES_SPENT = 2.0, 20, 4
# Seconds past the budget in which a run can end, so that the series can still tear down its fixtures.
GRACE = 1.5
PROBE_RUNS = 12  # run 1 and a lap of the strategies, to see whether any schedule passes
# To find a failure again gets this many times the runs and the time that it took, within these bounds.
CONFIRM_TIMES, CONFIRM_RUNS, CONFIRM_SECONDS = 20, 500, (5.0, 60.0)
FEWEST_CONFIRM_RUNS = 4  # that there must be time for; the second has the schedule that failed
MOST_UNREPEATED = 3  # failures, after which a test is searched no more
CONFIRM_SHARE = 0.125  # of the time that is left, at most, since the failure may not come again
ALONE_HANDICAP = 2.0  # seconds, about what it takes to start a pytest under control
ADDED_UP = ("runs", "seconds", "finalized_runs", "native_runs", "schedules", "choices")
LARGEST = ("threads", "collection_sites", *CONFLICTS, *(f"{name}_tried" for name in CONFLICTS))


def add_up(total: dict[str, Any] | None, target: dict[str, Any]) -> dict[str, Any]:
    """Each turn numbers its runs from 1, so the sum has no run numbers."""
    target = {**target, "run_numbers": [], "notes": [n for n in target["notes"] if n["kind"] != "few-runs"]}
    if not total:
        return target
    target.update({name: total[name] + target[name] for name in ADDED_UP})
    target.update({name: max(total[name], target[name]) for name in LARGEST})
    for name, key in ("warnings", "summary"), ("notes", "summary"), ("failures", "fingerprint"):
        target[name] = list({each[key]: each for each in total[name] + target[name]}.values())
    return target


def failures_of(target: dict[str, Any]) -> list[dict[str, Any]]:
    return Answer(0, "", target).failures


def is_from_being_alone(answer: Answer, seen: dict[str, Any]) -> bool:
    """Whether an exception came in set-up, or with nothing forced and unlike what the series has seen."""
    signatures = {failure["signature"] for failure in seen["failures"]}
    return any(
        each["phase"] == "import" or (each["unstressed"] and each["signature"] not in signatures)
        for each in answer.failures
        if each["kind"] == "exception"
    )


def is_from_earlier_runs(answer: Answer, seen: dict[str, Any]) -> bool:
    """Whether the outcome changes from one run to the next although the schedule is the same."""
    passed_at_first = all(failure["first_run"] > 1 for failure in seen["failures"])
    return (
        may_be_a_leak(answer)
        and answer.failures[0]["kind"] in MILD
        or any(passed_at_first and each["unstressed"] and each["kind"] in MILD for each in answer.failures)
    )


class Turn:
    def __init__(
        self,
        config: pytest.Config,
        given: dict[str, Any],
        program: str,
        test: Candidate,
        clock: Clock,
    ) -> None:
        self.config, self.given, self.program, self.test = config, given, program, test
        self.clock, self.seconds_left = clock, clock.seconds_left
        # Shards share out the seeds and not a seed's runs, since each must see for itself how run 1 ends.
        shard, shards = map(int, given.get("shard", "1/1").split("/"))
        number = (test.earlier_turns + test.turns) * shards + shard - 1
        self.seed = (given.get("seed", 1) + number * SEED_STEP) % 2**63
        self.failed: tuple[Search, Answer] | None = None
        self.start_up_seconds = 0.0

    def is_wanted(self) -> bool:
        return not self.clock.is_cancelled and self.seconds_left() > -GRACE

    def ask(
        self, series: Series, runs: int, keep_going: bool = False, **changed: Any
    ) -> dict[str, Any] | None:
        test, subject = self.test, self.test.subject
        request = Request(subject.file, subject.test, subject.threads, after_earlier=test.after_earlier)
        affordable = TIMES_SPENT * max(test.share, test.plain_seconds / 2)
        first = min(TIMES_PLAIN * test.plain_seconds, affordable)
        timeout = max(SHORTEST_TIMEOUT, first, TIMES_SPENT * test.seconds)
        left = max(self.seconds_left(), SHORTEST_TURN)
        order = Order(
            seed=self.seed,
            runs=runs,
            seconds=min(max(test.turn_length, SHORTEST_TIMEOUT * keep_going), left),
            timeout=self.given.get("timeout", min(timeout, left + GRACE / 2)),
            keep_going=keep_going,
            exits=test.leaves_threads or test.turns >= EXITS_FROM_TURN,
        )
        return series.search(request._replace(**changed), order, self.is_wanted)

    def take_alone(self) -> None:
        """In a pytest of the test's own. No other may run or hold a fixture: both may want one port."""
        target, self.test.to_confirm = self.test.to_confirm, None
        if target:
            self.confirm(target)
        else:
            self.search_alone()

    def take(self, series: Series) -> None:
        test, most_runs = self.test, self.clock.enough_runs(self.test)
        began = time.monotonic()
        series.start_up(lambda: self.seconds_left() > 0)
        self.start_up_seconds = time.monotonic() - began
        if self.seconds_left() <= 0:
            return
        if not test.runs and 2 * test.plain_seconds > self.seconds_left() + GRACE:
            self.give_up(f"{TOO_SLOW}, as two runs would take longer than what was left of the budget")
            return
        target = self.ask(series, most_runs - test.runs if most_runs else ANY_NUMBER)
        if not target:
            return
        failures = failures_of(target)
        if failures and failures[0]["first_run"] <= 1:
            self.after_first_run_failed(series, failures[0])
        elif failures and failures[0]["kind"] == "hang" and self.seconds_left() <= 0:
            # The budget has cut this run short.
            test.target = add_up(test.target, {**target, "failures": []})
        elif failures or (target["warnings"] and self.given.get("strict")):
            self.suspect(target)
        elif target["skipped"]:
            if self.seconds_left() > 0:
                self.refused(target["skipped"])
            elif not test.target:
                test.unsearched = f"{TOO_SLOW}, as the budget ended before its first run did"
        else:
            test.target, test.factor = add_up(test.target, target), promise_of(target)
            has_no_choice = (
                set(test.signs) <= signs.ANY_THREADS and target["runs"] and not test.target["choices"]
            )
            test.unsearched = NO_CHOICE if has_no_choice else ""
            test.is_open = not has_no_choice and test.runs < (most_runs or ANY_NUMBER)

    def suspect(self, target: dict[str, Any]) -> None:
        self.test.to_confirm = target
        saved = [each["replay"] for each in failures_of(target) if each["replay"]]
        self.test.schedule = SeenInSeries(saved[0]) if saved else None

    def refused(self, refusal: str) -> None:
        reason = "skips or xfails under control" if refusal.startswith((SKIPPED, XFAILED)) else refusal
        self.give_up(reason)

    def give_up(self, reason: str) -> None:
        self.test.is_open = False
        self.test.unsearched = reason

    def passes(self, series: Series, **changed: Any) -> bool:
        target = self.ask(series, 1, **changed)
        return bool(target and not target["failures"] and not target["skipped"])

    def after_first_run_failed(self, series: Series, failure: dict[str, Any]) -> None:
        """The test has passed plainly. So the default schedule hits a race, or something is missing."""
        test = self.test
        if failure["kind"] == "hang" and "timeout" not in self.given:
            test.unsearched = f"{TOO_SLOW}, as a run with nothing forced did not end in the time that it had"
            return
        target = self.ask(series, PROBE_RUNS, keep_going=True)
        if not target or self.seconds_left() <= 0:
            return
        some_pass = sum(each["count"] for each in target["failures"]) < target["runs"]
        if some_pass or test.thread_died or (test.subject.threads > 1 and self.passes(series, threads=1)):
            self.suspect(target)
        elif (
            test.subject.has_earlier
            and not test.after_earlier
            and self.passes(series, after_earlier=True, threads=1)
        ):
            test.after_earlier = True
            test.notes.append(AFTER_EARLIER)
        elif failure["kind"] not in MILD:
            self.suspect(target)
        else:
            test.is_alone = True
            test.handicap += ALONE_HANDICAP
            summary = str(failure["summary"]).partition("\n")[0]
            test.unsearched = f"passes plainly, but in no run under control ({summary})"

    def search(self, **limits: Any) -> tuple[Search, Answer] | None:
        given = {**self.given, "seed": self.seed, "jobs": 1, **limits}
        given.pop("shard", None)
        search = Search(self.config, self.test.subject, given, self.test.schedule, self.test.after_earlier)
        search.is_cancelled, search.may_need_earlier = lambda: self.clock.is_cancelled, False
        try:
            answer = search.run(self.program)
        except CannotTest as error:
            self.refused(str(error))
            return None
        if answer.refusal and not answer.failures:
            self.refused(answer.refusal)
            return None
        return search, answer

    def search_alone(self) -> None:
        """Its own pytest has the controls, one of which may cure what fails every run of a series."""
        self.test.is_open = False
        if self.seconds_left() < 2 * ALONE_HANDICAP:
            return
        found = self.search(runs=CONFIRM_RUNS, time=self.test.turn_length)
        if found and not any(failure["unstressed"] for failure in found[1].failures):
            self.settle(*found)
        elif found:
            found[0].discard_files(found[1])

    def confirm(self, target: dict[str, Any]) -> None:
        test, began = self.test, time.monotonic()
        test.is_open, test.is_suspect = False, True
        seconds = CONFIRM_TIMES * (test.seconds + target["seconds"])
        least = max(CONFIRM_SECONDS[0], FEWEST_CONFIRM_RUNS * target["seconds"] / max(target["runs"], 1))
        test.target = add_up(test.target, {**target, "failures": []})
        found = self.search(
            runs=max(CONFIRM_RUNS, CONFIRM_TIMES * test.runs),
            time=max(least, min(seconds, CONFIRM_SECONDS[1], self.seconds_left() * CONFIRM_SHARE)),
        )
        test.schedule = None
        if found and is_from_being_alone(found[1], target):
            found[0].discard_files(found[1])
            self.give_up(f"a run failed, but a pytest of its own fails in another way ({cause(found[1])})")
        elif found and is_from_earlier_runs(found[1], target):
            found[0].discard_files(found[1])
            self.give_up(f"{NOT_REPEATABLE} ({cause(found[1])})")
        elif found:
            self.settle(*found)
        if self.failed:
            self.clock.extend(time.monotonic() - began)
        elif found and failures_of(target) and not found[1].target["failures"] and not test.unsearched:
            # If a control has changed a setting, the failure was ours, and the series would meet it again.
            test.is_suspect = all(note["kind"] != "setting" for note in found[1].target["notes"])
            if test.is_suspect:
                self.after_no_repeat(target)

    def after_no_repeat(self, target: dict[str, Any]) -> None:
        """The search goes on, since the next failure may repeat better. A hang was only a slow run."""
        test = self.test
        test.unrepeated += 1
        test.is_open = test.unrepeated < MOST_UNREPEATED
        if failures_of(target)[0]["kind"] == "hang" and test.is_open:
            test.is_suspect = False
        else:
            test.notes.append(UNREPEATED + cause(Answer(1, "", target)))

    def settle(self, search: Search, answer: Answer) -> None:
        test = self.test
        test.unsearched = ""
        test.notes += search.notes
        test.target = add_up(test.target, answer.target)
        if answer.status:
            self.failed, test.is_suspect = (search, answer), True
            test.notes = [note for note in test.notes if not note.startswith(UNREPEATED)]

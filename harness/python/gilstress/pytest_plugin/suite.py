"""`pytest --stress` on a whole suite, under one budget.

Every test first runs plainly, so its outcome is pytest's own. The reports of those that passed and have
something to search are held back. When all tests have run, the budget is spent on those, and a failure that
is found takes the place of the pass. Under xdist this part runs in the controller.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Generator

import pytest

from . import guard
from .budget import Candidate, Clock
from .command import Answer, CannotTest
from .holding import Holding
from .journal import Journal
from .lanes import Lanes
from .search import Search
from .subject import Subject
from .telling import describe, outputs
from .turn import NO_BUDGET, TOO_SLOW


def failure_repr(text: str) -> Any:
    """As for pytest.fail(text, pytrace=False), so that the short summary has the first line."""
    try:
        raise pytest.fail.Exception(text, pytrace=False)
    except pytest.fail.Exception:
        return pytest.ExceptionInfo.from_current().getrepr(style="value")


class Suite:
    def __init__(self, config: pytest.Config, given: dict[str, Any], program: str) -> None:
        self.config, self.program = config, program
        # Many tests count on a short sleep or timeout. By default, a suite does not fail them for that.
        self.given = {"excuse_delays": "max_stall" not in given, **given}
        shard, shards = map(int, given.get("shard", "1/1").split("/"))
        if not 1 <= shard <= shards:
            raise pytest.UsageError(f"--stress-shard takes I/N with I from 1 to N, not {given['shard']}")
        self.clock = Clock(config.getoption("stress_budget"))
        self.candidates: dict[str, Candidate] = {}
        self.fatal: dict[str, tuple[Subject, str]] = {}  # tests that ended their process, and how
        self.journal = Journal(config, guard.folder) if guard.folder else None
        self.workers = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["gilstress_guard"] = guard.folder
        self.workers = len(self.config.getoption("tx"))

    def holds(self, report: Any) -> bool:
        if self.journal:
            self.journal.add(report)
        found = vars(report).pop("gilstress_candidate", None)
        if report.when == "???" or hasattr(report, "gilstress_died"):  # The first is xdist's word for it.
            last = guard.last_tests().get(report.nodeid)
            if last:
                self.fatal[report.nodeid] = Subject(*last[0]), last[1]
            return bool(last)
        if found and report.passed and not hasattr(report, "context"):  # which a subtest's report has
            self.candidates[report.nodeid] = Candidate(found)
            return True
        return False

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        self.holding = Holding(self.config, self.holds)
        if self.journal and not self.workers:
            self.journal.resume(session, os.getpid())
        outcome = yield
        try:
            if self.journal:
                self.journal.close()
            self.clock.end_plain_run(list(self.candidates.values()))
            if not outcome.excinfo or not isinstance(outcome.excinfo[1], KeyboardInterrupt):
                for nodeid in self.fatal:
                    self.explain_death(nodeid)
            if self.candidates and not outcome.excinfo and not session.shouldfail:
                self.search(session)
        except KeyboardInterrupt as interrupt:
            if not hasattr(outcome, "force_exception"):  # before pluggy 1.1
                raise
            outcome.force_exception(interrupt)
        finally:
            reason = NO_BUDGET if time.monotonic() > self.clock.deadline else "pytest stopped first"
            for test in list(self.candidates.values()):
                self.release(test, reason)
            self.holding.end()

    def explain_death(self, nodeid: str) -> None:
        """A test that the guard took for stuck may only have been slow, and then its search decides."""
        subject, ending = self.fatal[nodeid]
        report, began = self.holding.reports[nodeid][0], time.monotonic()
        search = Search(self.config, subject._replace(threads=1), {**self.given, "jobs": 1})
        try:
            answer = search.run(self.program)
        except CannotTest:
            answer = None
        if answer and answer.failures:
            self.fail(report, search, answer)
        elif answer and ending == guard.STUCK and not answer.status:
            report.outcome, report.longrepr = "passed", None
            search.notes.append(
                "Its plain run seemed stuck and was ended, but every run under control passed."
            )
        elif ending:
            how = "was stuck, and was ended" if ending == guard.STUCK else f"ended pytest with {ending}"
            report.longrepr = failure_repr(f"the test's plain run {how}, and no search repeated that")
        report.when = "call"
        if answer:
            report.gilstress = {"target": answer.target, "notes": search.notes}
        self.clock.extend(time.monotonic() - began)
        self.holding.release(nodeid)

    @staticmethod
    def fail(report: Any, search: Search, answer: Answer) -> None:
        report.outcome = "skipped" if hasattr(report, "wasxfail") else "failed"
        report.longrepr = failure_repr(describe(search, answer))
        report.sections = [(f"Captured {stream} call", text) for stream, text in outputs(search, answer)]

    def release(self, test: Candidate, reason: str) -> None:
        report = self.holding.reports[test.subject.nodeid][0]
        del self.candidates[test.subject.nodeid]
        if test.target:
            report.gilstress = {"target": test.target, "notes": list(dict.fromkeys(test.notes))}
        has_runs = test.target and (test.runs > test.turns or test.is_suspect or not test.is_open)
        if test.target and not has_runs and not test.unsearched:
            test.unsearched = f"{TOO_SLOW}, as there was time only for runs that force nothing"
        if test.unsearched or not test.target:
            report.gilstress_unsearched = test.unsearched or reason
        self.holding.release(test.subject.nodeid)

    def search(self, session: pytest.Session) -> None:
        tests = [
            test
            for nodeid, test in self.candidates.items()
            if not any(report.failed for report in self.holding.reports[nodeid])
        ]
        if not tests or self.clock.seconds_left() <= 0:
            return
        count = min(len(tests), max(self.workers, 1) * self.given.get("jobs", 1))
        try:
            with contextlib.closing(Lanes(self.config, self.given, self.program, self.clock, tests)) as lanes:
                for test, search, answer in lanes.failures(count):
                    self.fail(self.holding.reports[test.subject.nodeid][0], search, answer)
                    self.release(test, "")
                    self.clock.is_cancelled = bool(session.shouldfail or session.shouldstop)
        except CannotTest as error:
            for test in tests:
                test.unsearched = "" if test.target else f"gilstress itself failed: {error}"
            session.testsfailed += 1

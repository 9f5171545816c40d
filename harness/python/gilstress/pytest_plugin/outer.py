"""Puts a search in the place of a stressed test's fixtures and body.

pytest's own protocol still runs, so marks, reports and other plugins work as for any test.
"""

from __future__ import annotations

import faulthandler
import re
import sys
import time
from typing import TYPE_CHECKING, Any, Generator

import pytest

from . import request, settings

if TYPE_CHECKING:
    from .command import Answer
    from .search import Search

SHORTEST_SEARCH = 0.01  # seconds; run 1 is always made


def measures_coverage() -> bool:
    coverage = getattr(sys.modules.get("coverage"), "Coverage", None)
    return coverage is not None and coverage.current() is not None


def holds_fixtures_of(item: Any) -> bool:
    from .effects import is_builtin

    return any(
        definition.cached_result is not None and not is_builtin(definition)
        for definitions in item._fixtureinfo.name2fixturedefs.values()
        for definition in definitions
    )


class StandIn:
    """Has the three methods of an item that pytest calls."""

    def __init__(self, item: Any, is_marked: bool, has_earlier: bool, seconds: float | None) -> None:
        self.item, self.is_marked, self.has_earlier = item, is_marked, has_earlier
        self.seconds = seconds  # its share of --stress-budget
        self.answer: Answer | None = None
        self.runs_here = False

    def prepare(self) -> Search:
        """Raises ValueError or CannotTest for wrong input, before anything is started."""
        from .pinned import Pinned
        from .search import DEFAULT_BUDGET, Search
        from .subject import subject_of

        item, given = self.item, settings.of_test(self.item)
        pinned = (
            Pinned(given["replay"], [item.path.parent, item.config.rootpath]) if "replay" in given else None
        )
        given = {**pinned.settings(), **given} if pinned else given
        if self.seconds and not given.keys() & DEFAULT_BUDGET.keys():
            given["time"] = self.seconds
        return Search(item.config, subject_of(item, given, self.has_earlier), given, pinned)

    def run_here(self, reason: str | None = None) -> None:
        from . import threads

        if reason:
            self.answer = None
            self.item.warn(pytest.PytestWarning(f"This test ran plainly, without stress: {reason}"))
        self.runs_here = True
        threads.add_fixtures(self.item.config, self.search.request.threads)
        type(self.item).setup(self.item)

    def setup(self) -> None:
        from . import command

        self.answer, self.runs_here = None, False
        faulthandler.cancel_dump_traceback_later()  # faulthandler_timeout is for one run, not a search
        try:
            self.search = self.prepare()
            unsupported = command.why_unsupported()
            self.program = "" if unsupported else command.find()
        except ValueError as error:
            raise pytest.fail.Exception(f"@pytest.mark.stress {error}", pytrace=False) from None
        except command.CannotTest as error:
            raise pytest.fail.Exception(f"gilstress: {error}", pytrace=False) from None
        if unsupported:
            self.run_here(unsupported)
        # Coverage cannot see into runs, so the test also runs here, if the search has found no failure.
        elif measures_coverage():
            answer = self.ask()
            if not answer.status and not answer.target["failures"]:
                self.run_here()

    def runtest(self) -> None:
        from . import command, threads

        __tracebackhide__ = True
        if not self.runs_here:
            answer = self.answer or self.ask()
            if answer.refusal.startswith(
                (request.SKIPPED, request.XFAILED)
            ) or not command.UNSUPPORTED.search(answer.refusal):
                self.judge(answer)
            else:
                self.run_here(answer.refusal)
        if self.runs_here:
            with threads.spread(self.item, self.search.request.threads):
                type(self.item).runtest(self.item)

    def teardown(self) -> None:
        if self.runs_here:
            type(self.item).teardown(self.item)

    def ask(self) -> Answer:
        from .command import CannotTest

        try:
            self.answer = self.search.run(self.program)
        except CannotTest as error:
            raise pytest.fail.Exception(f"gilstress: {error}", pytrace=False) from None
        return self.answer

    def judge(self, answer: Answer) -> None:
        refusal = "" if answer.failures else answer.refusal
        if refusal.startswith(request.SKIPPED):
            raise pytest.skip.Exception(refusal[len(request.SKIPPED) :], _use_item_location=True)
        if refusal.startswith(request.XFAILED):
            pytest.xfail(refusal[len(request.XFAILED) :])
        if refusal.startswith(request.NOT_COLLECTED) and not self.is_marked:
            raise pytest.skip.Exception(f"gilstress: {refusal}", _use_item_location=True)
        if refusal:
            pytest.fail(f"gilstress could not test this: {refusal}", pytrace=False)
        if answer.status:
            from .telling import describe, outputs

            for stream, text in outputs(self.search, answer):
                self.item.add_report_section("call", stream, text)
            pytest.fail(describe(self.search, answer), pytrace=False)


class Outer:
    def __init__(self, config: pytest.Config, has_suite: bool) -> None:
        self.config, self.has_suite = config, has_suite
        self.files: set[object] = set()  # those of which a test has run
        self.waiting = 0  # tests that have yet to get their share of --stress-budget
        self.stand_in: StandIn | None = None
        # A project may have had a marker of this name before gilstress was installed.
        self.name_is_taken = any(
            re.match(r"stress\s*(:|$)", line) and "gilstress" not in line for line in config.getini("markers")
        )

    def is_marked(self, item: pytest.Item) -> bool:
        return any(marker.kwargs or not self.name_is_taken for marker in item.iter_markers("stress"))

    def is_wanted(self, item: pytest.Item | None) -> bool:
        option = self.config.option
        if option.no_stress or getattr(option, "setuponly", False) or not isinstance(item, pytest.Function):
            return False
        return (option.stress or self.is_marked(item)) and not item.get_closest_marker("no_stress")

    def is_in_suite(self, item: Any) -> bool:
        return self.has_suite and self.is_wanted(item) and not self.is_marked(item)

    def is_stressed(self, item: pytest.Item | None) -> bool:
        """Whether the test has a search of its own."""
        return self.is_wanted(item) and not self.is_in_suite(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.config.option.stress_budget:
            self.waiting = sum(map(self.is_stressed, session.items))

    def take_share(self) -> float | None:
        """An equal part of what is left of --stress-budget, of which a suite's search keeps half."""
        budget = self.config.option.stress_budget
        if not budget:
            return None
        left = budget / (2 if self.has_suite else 1) - (time.monotonic() - settings.STARTED)
        share, self.waiting = left / max(self.waiting, 1), self.waiting - 1
        return float(max(share, SHORTEST_SEARCH))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        methods = ("setup", "runtest", "teardown") if self.is_stressed(item) else ()
        self.stand_in = None
        if methods:
            self.stand_in = StandIn(item, self.is_marked(item), item.path in self.files, self.take_share())
        self.files.add(item.path)
        vars(item).update({name: getattr(self.stand_in, name) for name in methods})
        yield
        for name in methods:
            vars(item).pop(name, None)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """A fixture must not be alive here and in the inner pytest at once: both may want its port."""
        if self.is_stressed(nextitem) and holds_fixtures_of(nextitem):
            item.session._setupstate.teardown_exact(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        # xdist carries a report's attributes to the process that writes the summary.
        if call.when == "teardown" and self.stand_in and self.stand_in.answer:
            target, notes = self.stand_in.answer.target, self.stand_in.search.notes
            outcome.get_result().gilstress = {"target": target, "notes": notes}

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> bool | None:
        """pytest-timeout's limit is meant for one run, and the command's watchdog sees to each."""
        return self.is_stressed(item) or None

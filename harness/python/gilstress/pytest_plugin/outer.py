"""Puts a search in the place of a stressed test's fixtures and body.

pytest's own protocol still runs, so marks, reports and other plugins work as for any test.
"""

from __future__ import annotations

import faulthandler
import os
import re
import sys
from typing import TYPE_CHECKING, Any, Generator

import pytest

from . import request, settings

if TYPE_CHECKING:
    from .command import Answer

# Taken before conftest files and test modules add to the path.
IMPORTS_FROM_CWD = "" in sys.path or os.getcwd() in sys.path
LONGEST_OUTPUT = 20000  # characters from the end of each stream, for pytest's report
# In a Python stack of the command's report: the frame that calls the test, and all that follow it.
CALLERS_OF_TEST = re.compile(
    r"^ {12}\w+\.py:\d+ in (pytest_pyfunc_call|_callTestMethod|call_fixture_func)\n( {12}.*\n?)*",
    re.MULTILINE,
)
# What `replay` says before it starts. For a pinned replay that is always this test, in this folder.
REPLAY_ANNOUNCEMENT = re.compile(r"^Replaying .*\n(.+\n)*\n", re.MULTILINE)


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

    def __init__(self, item: Any, is_marked: bool) -> None:
        self.item, self.is_marked = item, is_marked
        self.answer: Answer | None = None
        self.runs_here = False

    def setup(self) -> None:
        from . import command, threads
        from .search import Search

        self.answer, self.runs_here = None, False
        faulthandler.cancel_dump_traceback_later()  # faulthandler_timeout is for one run, not a search
        try:
            self.search = Search(self.item, settings.of_test(self.item), IMPORTS_FROM_CWD)
            self.program = command.find()
        except ValueError as error:
            raise pytest.fail.Exception(f"@pytest.mark.stress {error}", pytrace=False) from None
        except command.CannotTest as error:
            raise pytest.fail.Exception(f"gilstress: {error}", pytrace=False) from None
        # Coverage cannot see into runs, so the test also runs here, if the search has found no failure.
        if measures_coverage():
            answer = self.ask()
            self.runs_here = not answer.status and not answer.target["failures"]
        if self.runs_here:
            threads.add_fixtures(self.item.config, self.search.request.threads)
            type(self.item).setup(self.item)

    def runtest(self) -> None:
        from . import threads

        __tracebackhide__ = True
        if self.runs_here:
            with threads.spread(self.item, self.search.request.threads):
                type(self.item).runtest(self.item)
        else:
            self.judge(self.answer or self.ask())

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
            self.add_output(answer)
            pytest.fail(self.describe(answer), pytrace=False)

    def describe(self, answer: Answer) -> str:
        """The command's own report, under a line that serves pytest's short summary."""
        report = REPLAY_ANNOUNCEMENT.sub("", answer.text, count=1) if self.search.pinned else answer.text
        report = re.sub(f"(?m)^{re.escape(answer.target['name'])}  ", "", CALLERS_OF_TEST.sub("", report))
        if answer.failures:
            headline = answer.failures[0]["summary"].partition("\n")[0]
        elif answer.target["expect"] == "failure":
            headline = "a failure was expected, and none was found"
        else:
            headline = "warnings count as failures"
        headline = "".join(letter if letter.isprintable() else "?" for letter in headline)
        added = [f"  Note    {note}" for note in self.search.notes]
        added += [f"  Report  {path}" for path in self.search.reports]
        return "\n\n".join(filter(None, [headline, report.rstrip(), "\n".join(added)]))

    def add_output(self, answer: Answer) -> None:
        for name in filter(None, (failure["output"] for failure in answer.failures)):
            path = self.search.directory / name
            output = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
            parts = re.split(r"(?m)^--- standard (?:output|error) ---\n", output, maxsplit=2)
            for stream, text in zip(("stdout", "stderr"), parts[1:]):
                if text.strip():
                    self.item.add_report_section("call", stream, text[-LONGEST_OUTPUT:])


class Outer:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.stand_in: StandIn | None = None
        # A project may have had a marker of this name before gilstress was installed.
        self.name_is_taken = any(
            re.match(r"stress\s*(:|$)", line) and "gilstress" not in line for line in config.getini("markers")
        )

    def is_marked(self, item: pytest.Item) -> bool:
        return any(marker.kwargs or not self.name_is_taken for marker in item.iter_markers("stress"))

    def is_stressed(self, item: pytest.Item | None) -> bool:
        option = self.config.option
        if option.no_stress or getattr(option, "setuponly", False) or not isinstance(item, pytest.Function):
            return False
        return (option.stress or self.is_marked(item)) and not item.get_closest_marker("no_stress")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        methods = ("setup", "runtest", "teardown") if self.is_stressed(item) else ()
        self.stand_in = StandIn(item, self.is_marked(item)) if methods else None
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

"""One test in the inner pytest: set-up, the snapshot, and then in each run the body and all the teardown."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import warnings
from typing import Any, Generator, NoReturn

import _pytest
import pluggy
import pytest
from _pytest.runner import runtestprotocol

from .. import runner, snapshot
from . import effects, threads
from .request import ALL_FIXTURES, EARLIER, SKIPPED, XFAILED, Request

MACHINERY = tuple(os.path.dirname(file) + "/" for file in (_pytest.__file__, pluggy.__file__, __file__))


def trim_traceback(error: BaseException) -> None:
    """Leaves out the frames that lead to the test, and those of pytest.fail() and the like."""
    entries = []
    entry = error.__traceback__
    while entry:
        scope = entry.tb_frame.f_globals
        is_helper = "__unittest" in scope or entry.tb_frame.f_code.co_filename.startswith(MACHINERY)
        entries += [] if is_helper else [entry]
        entry = entry.tb_next
    for entry, following in zip(entries, [*entries[1:], None]):
        entry.tb_next = following
    error.__traceback__ = entries[0] if entries else error.__traceback__


def ignores_thread_exceptions() -> bool:
    """A test that lets a thread die on purpose says so to pytest with a filter."""
    category = pytest.PytestUnhandledThreadExceptionWarning
    return next((rule[0] for rule in warnings.filters if rule[2] is category), None) == "ignore"


def earlier_than(item: Any, items: list[Any], selected: set[Any]) -> list[Any]:
    """A test that the user has left out must not run here either."""
    return [each for each in items[: items.index(item)] if each.path == item.path and each in selected]


class Inner:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.running = False
        self.inherited: list[Any] = []  # the fixtures that were set up before the snapshot, in order
        self.held_at_first: str | None = None
        self.holder: tuple[Any, str] | None = None  # the first fixture that prevents a fork, and how
        self.unsound: dict[Any, str] = {}  # fixtures that must not be inherited, and why
        self.watch = effects.TeardownWatch()
        self.failed = False
        self.refusal = ""
        self.phase_call: Any = None
        self.in_earlier_test = False
        self.lets_threads_die = False  # The test's filter still holds for a thread that outlives the test.
        self.reports_unraisable = True  # unless the user has turned that plugin of pytest's off

    def begin_run(self) -> None:
        if not self.running:
            self.running = True
            runner.flush()
            snapshot()

    def note_failure(self, error: BaseException) -> None:
        """Prints the error with sys.__excepthook__. If the run then ends badly, that counts as the cause."""
        if self.failed or isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
            return
        self.failed = True
        trim_traceback(error)
        with contextlib.redirect_stderr(sys.__stderr__):
            sys.__excepthook__(type(error), error, error.__traceback__)

    def on_thread_exception(self, event: Any) -> None:
        if issubclass(event.exc_type, SystemExit) or self.lets_threads_die or ignores_thread_exceptions():
            return
        self.note_failure(event.exc_value)
        # Others may wait for this thread for ever, so go on only where a teardown is known to matter.
        if not self.request.snapshot_before:
            self.end_badly()

    def on_unraisable(self, event: Any) -> None:
        """pytest warns of these, so a filter can make them errors."""
        sys.__unraisablehook__(event)
        if self.reports_unraisable:
            text = f"{event.err_msg or 'Exception ignored in'}: {event.exc_type.__name__}: {event.exc_value}"
            try:
                warnings.warn(pytest.PytestUnraisableExceptionWarning(text), stacklevel=1)
            except pytest.PytestUnraisableExceptionWarning as error:
                self.note_failure(error)

    def catch_exceptions(self) -> None:
        self.lets_threads_die = ignores_thread_exceptions()
        threading.excepthook, sys.unraisablehook = self.on_thread_exception, self.on_unraisable

    def run_earlier(self, earlier: list[Any], item: Any) -> None:
        """Runs tests for what they leave behind. Their outcomes are the outer pytest's affair."""
        self.in_earlier_test = True
        threading.excepthook = lambda event: None
        sys.unraisablehook = lambda event: None
        for each, following in zip(earlier, [*earlier[1:], item]):
            each.ihook.pytest_runtest_protocol(item=each, nextitem=following)
        self.in_earlier_test = False

    def end_badly(self) -> NoReturn:
        runner.flush()
        runner.engine().exit_now(1)
        raise AssertionError("exit_now() does not return")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if self.in_earlier_test and fixturedef.scope == "function":
            yield
            return
        if fixturedef.argname == self.request.snapshot_before:
            self.begin_run()
        if not self.running:
            self.inherited.append(fixturedef)
        yield
        if not self.running and not self.held_at_first:
            held = effects.what_is_held()
            self.holder = (self.holder or (fixturedef, held)) if held else None

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        effect = self.watch.take()
        if effect and fixturedef in self.inherited:
            self.unsound[fixturedef] = f"{effect} in its teardown"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not self.in_earlier_test:
            self.judge(report, call)

    def judge(self, report: Any, call: Any) -> None:
        """Subtests come here too. A strict xfail that passes is for the outer pytest to judge."""
        if hasattr(report, "wasxfail") and report.skipped:
            self.refusal = XFAILED + report.wasxfail.replace("reason: ", "", 1)
        elif report.skipped and self.phase_call is call:
            self.refusal = SKIPPED + report.longrepr[2].replace("Skipped: ", "", 1)
        elif report.failed and call.excinfo and call.excinfo.errisinstance(pytest.FixtureLookupError):
            self.refusal = call.excinfo.value.msg or f"fixture {call.excinfo.value.argname!r} not found"
        elif report.failed and call.excinfo:
            self.note_failure(call.excinfo.value)
        elif report.failed and not report.longreprtext.startswith("[XPASS(strict)]"):
            self.note_failure(AssertionError(f"a hook marked the test as failed: {report.longreprtext}"))

    def phase(self, item: Any, when: str, **arguments: Any) -> bool:
        hook = getattr(item.ihook, f"pytest_runtest_{when}")
        self.phase_call = pytest.CallInfo.from_call(lambda: hook(item=item, **arguments), when)
        return bool(item.ihook.pytest_runtest_makereport(item=item, call=self.phase_call).passed)

    def run_body(self, item: Any) -> None:
        self.begin_run()
        with threads.spread(item, self.request.threads, self.note_failure):
            type(item).runtest(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool:
        if self.in_earlier_test:
            runtestprotocol(item, log=False, nextitem=nextitem)
        else:
            self.run_test(item)
        return True

    def run_test(self, item: Any) -> None:
        self.catch_exceptions()
        # The snapshot comes as late as can be, so that pytest's own hooks take few of a run's steps.
        item.runtest = lambda: self.run_body(item)
        if self.request.snapshot_before == ALL_FIXTURES:
            self.begin_run()
        else:
            self.held_at_first = effects.what_is_held()
        if self.phase(item, "setup"):
            if self.holder and not self.running:
                self.unsound[self.holder[0]] = self.holder[1]
            else:
                self.phase(item, "call")
        if self.running and not all(map(effects.is_builtin, self.inherited)):
            self.watch.start()
        self.phase(item, "teardown", nextitem=None)
        self.watch.stop()
        item._request, item.funcargs = False, None  # as pytest does, to free the fixtures' values

    def conclude(self) -> None:
        """Returns if the run has passed."""
        for fixture in filter(self.unsound.__contains__, self.inherited):
            runner.refuse(runner.CANNOT_TEST, f"{EARLIER}{fixture.argname}, which {self.unsound[fixture]}")
        if self.refusal.startswith(XFAILED) or (self.refusal and not self.failed):
            runner.refuse(runner.CANNOT_TEST, self.refusal)
        if self.failed:
            self.end_badly()

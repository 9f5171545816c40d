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
        if issubclass(event.exc_type, SystemExit) or ignores_thread_exceptions():
            return
        self.note_failure(event.exc_value)
        # Others may wait for this thread for ever, so go on only where a teardown is known to matter.
        if not self.request.snapshot_before:
            self.end_badly()

    def end_badly(self) -> NoReturn:
        runner.flush()
        runner.engine().exit_now(1)
        raise AssertionError("exit_now() does not return")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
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
        """Subtests come here too. A strict xfail that passes is for the outer pytest to judge."""
        report = (yield).get_result()
        if hasattr(report, "wasxfail") and report.skipped:
            self.refusal = XFAILED + report.wasxfail.replace("reason: ", "", 1)
        elif report.skipped and self.phase_call is call:
            self.refusal = SKIPPED + report.longrepr[2].replace("Skipped: ", "", 1)
        elif report.failed and call.excinfo and call.excinfo.errisinstance(pytest.FixtureLookupError):
            self.refusal = call.excinfo.value.msg or f"fixture {call.excinfo.value.argname!r} not found"
        elif report.failed and call.excinfo:
            self.note_failure(call.excinfo.value)

    def phase(self, item: Any, when: str, **arguments: Any) -> bool:
        hook = getattr(item.ihook, f"pytest_runtest_{when}")
        self.phase_call = pytest.CallInfo.from_call(lambda: hook(item=item, **arguments), when)
        return bool(item.ihook.pytest_runtest_makereport(item=item, call=self.phase_call).passed)

    def run_body(self, item: Any) -> None:
        self.begin_run()
        with threads.spread(item, self.request.threads, self.note_failure):
            type(item).runtest(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool:
        threading.excepthook, sys.unraisablehook = self.on_thread_exception, sys.__unraisablehook__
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
        return True

    def conclude(self) -> None:
        """Returns if the run has passed."""
        for fixture in filter(self.unsound.__contains__, self.inherited):
            runner.refuse(runner.CANNOT_TEST, f"{EARLIER}{fixture.argname}, which {self.unsound[fixture]}")
        if self.refusal.startswith(XFAILED) or (self.refusal and not self.failed):
            runner.refuse(runner.CANNOT_TEST, self.refusal)
        if self.failed:
            self.end_badly()

"""Watches each test's plain run, and writes on its report whether it is to be searched.

This is the part of a suite's search that runs beside the tests, so under xdist in each worker.
"""

from __future__ import annotations

import hashlib
import inspect
import json
import threading
from types import CodeType
from typing import Any, Callable, Generator

import pytest

from . import guard, signs, threads
from .subject import subject_of
from .summary import NOTHING

FAILED = "failed plainly"


def digest_of(function: Any) -> str:
    """Changes when the function is edited, but not when it only moves."""

    def parts(code: CodeType) -> list[object]:
        inner = [parts(each) for each in code.co_consts if isinstance(each, CodeType)]
        simple = [each for each in code.co_consts if isinstance(each, (str, bytes, float))]
        return [len(code.co_code), code.co_names, simple, inner]

    code = getattr(function, "__code__", None)
    return hashlib.sha256(ascii(isinstance(code, CodeType) and parts(code)).encode()).hexdigest()[:12]


class Triage:
    def __init__(
        self, config: pytest.Config, given: dict[str, Any], applies: Callable[[pytest.Item], bool]
    ) -> None:
        self.given, self.applies = given, applies
        worker = getattr(config, "workerinput", None)
        background = guard.FIRST_THREADS if worker else []
        folder = worker.get("gilstress_guard") if worker else guard.folder
        self.signs = signs.Signs(background)
        self.beat = guard.Beat(folder, background) if folder else None
        self.files: set[object] = set()
        self.subject: Any = None
        self.thread_died = False
        threads.add_fixtures(config, 1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.signs.before_plugins()
        self.subject = subject_of(item, self.given, item.path in self.files) if self.applies(item) else None
        self.files.add(item.path)
        if self.beat and self.subject:
            self.beat.set(json.dumps(self.subject))
        yield
        if self.beat:
            self.beat.set("")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self.signs.begin()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """pytest only warns of a thread that dies, and a run fails. The search must know that this is why."""
        self.thread_died = False
        usual = threading.excepthook

        def on_exception(event: Any) -> None:
            self.thread_died = True
            usual(event)

        threading.excepthook = on_exception
        yield
        if threading.excepthook is on_exception:
            threading.excepthook = usual

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not self.subject or call.when != "call" or report.skipped:
            return
        if report.failed:
            report.gilstress_unsearched = FAILED
            return
        function = inspect.unwrap(getattr(item.function, "__func__", item.function))
        found = self.signs.found(function)
        if self.subject.threads > 1:
            found = sorted({*found, signs.THREADS})
        if self.given.get("gc_threshold") or self.given.get("finalize") == "always":
            # These two settings are about what the plain run cannot show.
            found = found or [signs.FINALIZERS]
        if found:
            report.gilstress_candidate = {
                "subject": list(self.subject),
                "signs": found,
                "seconds": self.signs.seconds(),
                "digest": digest_of(function),
                "leaves_threads": self.signs.leaves_threads(),
                "thread_died": self.thread_died,
            }
        elif self.subject.why_one_thread:
            report.gilstress_unsearched = (
                f"the body was kept on one thread, because {self.subject.why_one_thread}"
            )
        else:
            report.gilstress_unsearched = NOTHING

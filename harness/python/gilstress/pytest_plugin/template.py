"""The inner pytest of a series. It collects once, and then takes a snapshot at each test that it is told.

Fixtures wider than a function are set up here, and stay for as long as pytest's scopes allow. A run is a fork
that sets up the others, calls the body, and tears down only what it has set up. So this process runs no test
itself, and what a first call initialises is still untouched in every run.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import threading
from pathlib import Path
from typing import Any, Generator

import pytest

from .. import runner, snapshot
from . import effects
from .inner import Inner, earlier_than
from .request import BODY_COUNT, NOT_COLLECTED, Request, name_in_file


class MovedOn(Exception):
    """Leaves a test's set-up in the template, which is not to run the test."""


def is_a_run() -> bool:
    runner.flush()
    if not runner.engine().snapshot():
        return False
    snapshot()  # This one only brings the threading module up to date.
    return True


class Template(Inner):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.folder = Path(request.series)
        self.unshared: set[Any] = set()  # tests whose wider fixtures cannot come before the snapshot
        self.threads_before: list[threading.Thread] = []
        self.had_snapshot = self.could_fork = False

    def files(self) -> list[str]:
        return list(json.loads((self.folder / "files.json").read_bytes()))

    def serve(self, items: list[Any], selected: set[Any]) -> None:
        """Returns only in a run that has passed, and is to go through the interpreter's exit."""
        by_name = {(str(item.path), name_in_file(item)): item for item in items}
        self.could_fork = runner.engine().can_fork()
        have_run: set[Any] = set()
        gc.collect()
        gc.freeze()  # Each snapshot begins with a collection, which need not visit all this again.
        while not self.running:
            file, test, threads, after_earlier = json.loads((self.folder / "next.json").read_bytes())
            item = by_name.get((os.path.abspath(file), test))
            if not item:
                if items and not test:
                    self.tear_down(items[0], until=None)
                if is_a_run():
                    runner.refuse(runner.CANNOT_TEST, f"{NOT_COLLECTED}it: does its id change each time?")
                continue
            self.request = self.request._replace(threads=threads)
            item.config.option.gilstress_threads = threads
            earlier = earlier_than(item, items, selected) if after_earlier else []
            if item.cls and item.parent not in item.session._setupstate.stack:
                # The class is set up anew, and so loses what its tests have left.
                have_run -= {each for each in earlier if each.parent is item.parent}
            earlier = [each for each in earlier if each not in have_run]
            have_run.update(earlier)
            self.tear_down(item, until=(*earlier, item)[0])
            self.run_earlier(earlier, item)
            directory = os.getcwd()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            if not self.running:
                os.chdir(directory)

    @staticmethod
    def tear_down(item: Any, until: Any) -> None:
        """The plain run has reported any error of these fixtures already."""
        with contextlib.suppress(Exception, pytest.fail.Exception):
            item.session._setupstate.teardown_exact(until)

    def set_up_wider(self, item: Any) -> bool:
        """Returns false if they fail, or if it is their doing that runs cannot be forks."""
        try:
            for name in item.fixturenames:
                definitions = item._fixtureinfo.name2fixturedefs.get(name)
                if definitions and definitions[-1].scope != "function":
                    item._request.getfixturevalue(name)
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            return False
        # An event loop that is running on another thread would notice that it is in a new process.
        may_have_loop = threading.active_count() > 1 and effects.what_is_held()
        return bool((runner.engine().can_fork() and not may_have_loop) or not self.could_fork)

    def set_up(self, item: Any) -> None:
        """Stands in for the item's setup(), so that plugins have prepared for the test as they always do."""
        if not self.running:
            if not self.set_up_wider(item):
                raise MovedOn
            self.take_snapshot()
        type(item).setup(item)

    def take_snapshot(self) -> None:
        self.threads_before = threading.enumerate()
        self.had_snapshot = True
        if not is_a_run():
            raise MovedOn
        self.running = True
        self.catch_exceptions()

    def begin_run(self) -> None:
        """The run has begun already. This is where a pytest of the test's own would take its snapshot."""
        runner.engine().count_from(BODY_COUNT)
        snapshot()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if not self.running and fixturedef.scope != "function" and fixturedef not in self.inherited:
            self.inherited.append(fixturedef)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self.running:
            self.judge(report, call)

    def run_test(self, item: Any) -> None:
        item._initrequest()
        item.setup = lambda: self.set_up(item)
        item.runtest = lambda: self.run_body(item)
        is_unshared, self.had_snapshot = item in self.unshared, False
        try:
            if is_unshared:
                self.tear_down(item, until=None)
                self.take_snapshot()
            is_ready = self.phase(item, "setup")
        except MovedOn:
            is_ready = False
        if not self.running:
            self.leave(item, has_begun=not is_unshared)
            return
        if is_ready:
            self.phase(item, "call")
        # What the template has set up may reach outside, so that no run may tear it down.
        owns_all = is_unshared or all(
            effects.is_builtin(each) or each.cached_result is None for each in self.inherited
        )
        self.phase(item, "teardown", nextitem=None if owns_all else Sibling(item))
        item._request, item.funcargs = False, None
        self.conclude()
        is_alone = threading.enumerate() == self.threads_before
        if (
            not owns_all
            or len(self.threads_before) > 1
            or (is_alone and not runner.engine().finalizes(False))
        ):
            runner.flush()
            runner.engine().exit_now(0)

    def leave(self, item: Any, has_begun: bool) -> None:
        """If there was no snapshot, serve() comes to this test again, and each run sets up everything."""
        if has_begun:
            self.phase(item, "teardown", nextitem=Sibling(item))
            if not self.had_snapshot:
                self.unshared.add(item)
        del item.setup, item.runtest
        item._initrequest()


class Sibling:
    """Stands for a next test of the same class or module, so that only the function's fixtures end."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def listchain(self) -> list[Any]:
        return list(self.item.parent.listchain())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.item, name)

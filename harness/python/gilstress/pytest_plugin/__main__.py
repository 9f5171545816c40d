"""The inner pytest: what the command runs, and what a replay file names.

It opens a session as pytest.main() does, but does not close it: reports and summaries are the outer pytest's
work, and would take longer than the test in every run.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure, _prepareconfig

from .. import active, runner
from . import confine, threads
from .inner import Inner, earlier_than
from .request import ALL_FIXTURES, NOT_COLLECTED, Request, name_in_file, parse


class Collected:
    """Sees every item, also those that a plugin deselects."""

    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.selected: set[pytest.Item] = set()
        self.errors: list[str] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.errors.append(report.longreprtext.strip().rpartition("\n")[2])


def is_named(item: pytest.Item, arguments: list[str]) -> bool:
    """False if the command line names other tests of the item's file, and not this one."""
    split = [argument.partition("::") for argument in arguments]
    names = [name for file, _, name in split if os.path.abspath(file) == str(item.path)]
    own = name_in_file(item) + "::"
    return not names or any(not name or own.startswith((f"{name}::", f"{name}[")) for name in names)


def collect(request: Request, inner: Inner, files: list[str]) -> Collected:
    collected = Collected()
    try:
        config = _prepareconfig(
            confine.arguments(request.pytest_arguments), [confine.Early(), collected, inner]
        )
        inner.reports_unraisable = config.pluginmanager.has_plugin("unraisableexception")
        confine.apply(config)
        arguments, config.args = config.args, list(map(os.path.abspath, files))
        session = pytest.Session.from_config(config)
        session.exitstatus = pytest.ExitCode.OK
        config._do_configure()
        threads.add_fixtures(config, request.threads)
        config.hook.pytest_sessionstart(session=session)
        config.hook.pytest_collection(session=session)
    except (pytest.UsageError, pytest.exit.Exception, ConftestImportFailure, ImportError) as error:
        runner.refuse(runner.CANNOT_TEST, f"pytest does not start on {sys.executable}: {error}")
    # A plugin may make new items in the place of those that were collected.
    collected.items += sorted(set(session.items) - set(collected.items), key=session.items.index)
    collected.selected = {item for item in session.items if is_named(item, arguments)}
    return collected


def run_one_test(request: Request) -> None:
    inner = Inner(request)
    collected = collect(request, inner, [request.file])
    item: Any = next((item for item in collected.items[::-1] if name_in_file(item) == request.test), None)
    if item is None:
        reason = "; ".join(collected.errors) or "does its id change from one process to the next?"
        runner.refuse(runner.CANNOT_TEST, f"{NOT_COLLECTED}{request.file}::{request.test}: {reason}")
    has_own_threads = any(not thread.daemon for thread in threading.enumerate()[1:])
    if request.after_earlier:
        if request.snapshot_before == ALL_FIXTURES:
            inner.begin_run()
        inner.run_earlier(earlier_than(item, collected.items, collected.selected), item)
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    inner.conclude()
    # The exit would wait for a thread that a plugin started, and means to stop in one of these hooks.
    if has_own_threads:
        item.config.hook.pytest_sessionfinish(session=item.session, exitstatus=pytest.ExitCode.OK)
        item.config._ensure_unconfigure()


def main() -> None:
    request = parse(sys.argv[1:])
    if not active():
        sys.exit("this is a part of gilstress's pytest plugin, and is not run by hand")
    if not request.import_from_cwd and sys.path[0] == os.getcwd():
        del sys.path[0]
    os.environ["PYTEST_VERSION"] = pytest.__version__
    sys.argv[1:] = request.pytest_arguments
    if request.series:
        from .template import Template

        template = Template(request)
        collected = collect(request, template, template.files())
        template.serve(collected.items, collected.selected)
    else:
        run_one_test(request)


main()

"""Holds back the reports of a test that has passed plainly, until its search is over.

No hook can keep a report from other plugins, so this stands where pluggy calls the hooks.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import pytest


class Holding:
    def __init__(self, config: pytest.Config, holds: Callable[[Any], bool]) -> None:
        self.config, self.holds = config, holds
        self.reports: dict[str, list[Any]] = {}
        self.calls: dict[str, list[Callable[[], object]]] = {}
        self.manager: Any = config.pluginmanager
        self.call_hook = self.manager._inner_hookexec
        self.manager._inner_hookexec = self.on_hook

    def on_hook(self, name: str, methods: Any, arguments: dict[str, Any], *rest: Any) -> Any:
        __tracebackhide__ = True
        if name == "pytest_runtest_logreport":
            nodeid = arguments["report"].nodeid
            if self.holds(arguments["report"]) or nodeid in self.reports:
                self.reports.setdefault(nodeid, []).append(arguments["report"])
        elif name == "pytest_runtest_logfinish":
            nodeid = arguments["nodeid"]
        else:
            nodeid = None
        if nodeid not in self.reports:
            return self.call_hook(name, methods, arguments, *rest)
        self.calls.setdefault(nodeid, []).append(
            functools.partial(self.call_hook, name, methods, arguments, *rest)
        )
        return []

    def release(self, nodeid: str) -> None:
        report = self.reports.pop(nodeid)[0]
        terminal = self.manager.get_plugin("terminalreporter")
        if terminal and not hasattr(report, "node"):  # It names the file or the test only at its start.
            terminal.pytest_runtest_logstart(nodeid=nodeid, location=report.location)
        for call in self.calls.pop(nodeid):
            call()

    def end(self) -> None:
        for nodeid in list(self.reports):
            self.release(nodeid)
        self.manager._inner_hookexec = self.call_hook

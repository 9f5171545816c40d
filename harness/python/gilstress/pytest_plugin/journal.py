"""The reports so far, kept in the guard's folder so that a new pytest can go on after a crash."""

from __future__ import annotations

import contextlib
import pickle
from pathlib import Path
from typing import Any

import pytest

from . import guard


class Journal:
    def __init__(self, config: pytest.Config, folder: str) -> None:
        self.config, self.folder = config, Path(folder)
        self.file: Any = None

    def add(self, report: pytest.TestReport) -> None:
        """A test whose reports cannot be kept is simply run again."""
        if self.file:
            with contextlib.suppress(Exception):
                data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
                self.file.write(pickle.dumps(data))

    def read(self) -> dict[str, list[Any]]:
        reports: dict[str, list[Any]] = {}
        for pid in guard.ended:
            with contextlib.suppress(Exception), (self.folder / f"{pid}.journal").open("rb") as file:
                while True:
                    data = pickle.load(file)
                    earlier = [] if data["when"] == "setup" else reports.get(data["nodeid"], [])
                    reports[data["nodeid"]] = [*earlier, data]
        return {nodeid: kept for nodeid, kept in reports.items() if kept[-1]["when"] == "teardown"}

    def resume(self, session: pytest.Session, own_pid: int) -> None:
        """Reports the tests that need not run again, and takes them out of the session.

        Those of the file that was cut short do run again, since its later tests may count on what they did.
        """
        if guard.ended:
            kept, fatal = self.read(), guard.last_tests()
            latest = guard.read_beat(self.folder / f"{guard.ended[-1]}.beat")
            file = next((item.path for item in session.items if latest and item.nodeid == latest[1][0]), None)
            remaining = []
            for item in session.items:
                if item.nodeid in fatal:
                    self.log(item, self.reports_of_death(item))
                elif item.nodeid in kept and item.path != file:
                    load = self.config.hook.pytest_report_from_serializable
                    self.log(item, [load(config=self.config, data=data) for data in kept[item.nodeid]])
                else:
                    remaining.append(item)
            session.items[:] = remaining
            # pytest would take the failures that have just been reported for errors of the collection.
            self.config.option.continue_on_collection_errors = True
        self.file = (self.folder / f"{own_pid}.journal").open("wb", buffering=0)

    def close(self) -> None:
        if self.file:
            self.file.close()
        self.file = None

    @staticmethod
    def reports_of_death(item: pytest.Item) -> list[pytest.TestReport]:
        keywords: Any = dict.fromkeys(item.keywords, 1)
        setup, call, teardown = (
            pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when)  # type: ignore[arg-type]
            for when in ("setup", "call", "teardown")
        )
        call.outcome, call.longrepr = "failed", "the test ended pytest's process"
        vars(call)["gilstress_died"] = True
        return [setup, call, teardown]

    @staticmethod
    def log(item: pytest.Item, reports: list[pytest.TestReport]) -> None:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

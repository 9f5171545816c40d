"""Runs one installed module of pytest tests, without the excluded ones."""

import sys
from typing import Any, List

import outcomes
import pytest


def full_name(node_id: str) -> str:
    return f"{sys.argv[1]}.{node_id.rpartition('::')[2]}"


class Plugin:
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        items[:] = [item for item in items if not outcomes.is_excluded(full_name(item.nodeid))]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            outcomes.record_failure(full_name(report.nodeid), report.longreprtext)


outcomes.enter_scratch_folder()
status = pytest.main(["-v", "-p", "no:cacheprovider", "--pyargs", sys.argv[1]], plugins=[Plugin()])
assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), status

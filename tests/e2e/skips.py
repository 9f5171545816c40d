"""With GILSTRESS_TEST_SKIPS=expected, a skip that tests/expected-skips.txt does not list is a failure.

Otherwise a machine that lacks an interpreter or a tool would pass without having tested anything.
"""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from typing import Any, Generator

import pytest

from .settings import CHECKOUT

EXPECTED = CHECKOUT / "tests" / "expected-skips.txt"


def is_expected(test: str, reason: str) -> bool:
    """In a pattern, * and ? are wildcards, and the brackets of a test's parameters are not."""
    lines = EXPECTED.read_text().replace("[", "[[]").splitlines()
    entries = [line.split(" | ") for line in lines if line and not line.startswith("#")]
    return any(fnmatchcase(test, tests) and fnmatchcase(reason, reasons) for tests, reasons in entries)


def fail_if_unexpected(report: Any) -> None:
    if (
        os.environ.get("GILSTRESS_TEST_SKIPS") != "expected"
        or not report.skipped
        or hasattr(report, "wasxfail")
    ):
        return
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if not is_expected(report.nodeid.partition("::")[2], reason):
        report.outcome = "failed"
        report.longrepr = f"Unexpected skip: {reason}. Install what it needs, or list it in {EXPECTED.name}."


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    fail_if_unexpected((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    fail_if_unexpected((yield).get_result())

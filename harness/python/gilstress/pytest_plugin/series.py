"""The outer end of a series: one inner pytest that collects once, and is searched at one test after another.

cli/series.c is the other end, and template.py is that inner pytest.
"""

from __future__ import annotations

import contextlib
import json
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

import pytest

from . import command, guard
from .request import MODULE, Request
from .search import pytest_arguments
from .settings import IMPORTS_FROM_CWD, as_arguments

LOOK_EVERY = 0.1  # seconds between two checks of whether the answer is still wanted
LONGEST_REFUSAL = 10  # seconds, for a run that only says that it has no test
LONGEST_TEARDOWN = 30  # seconds
# These settings are sent with each order, and not on the command line.
IN_ORDERS = ("seed", "timeout", "keep_going", "jobs", "shard")


class Order(NamedTuple):
    """One short campaign."""

    seed: int
    runs: int
    seconds: float
    timeout: float
    keep_going: bool = False
    exits: bool = False  # whether some runs go through the interpreter's exit


class Series:
    def __init__(self, config: pytest.Config, program: str, given: dict[str, Any], files: list[str]) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="gilstress-pytest-", dir=guard.folder)
        self.next_test = Path(self.folder.name, "next.json")
        self.next_test.with_name("files.json").write_text(json.dumps(files))
        request = Request(
            file=files[0],
            test="",
            import_from_cwd=IMPORTS_FROM_CWD,
            pytest_arguments=pytest_arguments(config),
            series=self.folder.name,
        )
        options = as_arguments({name: value for name, value in given.items() if name not in IN_ORDERS})
        options += [
            "--jobs=1",
            "--manual-snapshot",
            f"--out={self.folder.name}",
            f"--python={sys.executable}",
        ]
        self.is_ended = self.is_resting = False
        self.errors = self.next_test.with_name("errors")
        with self.errors.open("wb") as errors:
            self.process: Any = command.start(
                [program, "pytest-series", *options, "-m", MODULE, *request.words()],
                config.invocation_params.dir,
                stdin=subprocess.PIPE,
                stderr=errors,
            )

    def start_up(self, wanted: Callable[[], bool]) -> None:
        """Waits for the collection, so that no test pays for it."""
        if not self.next_test.exists():
            self.rest(wanted)

    def rest(self, wanted: Callable[[], bool]) -> None:
        """Asks for no test. The inner pytest then tears down all its fixtures."""
        if not self.is_resting:
            self.search(Request("", ""), Order(seed=1, runs=1, seconds=1, timeout=LONGEST_REFUSAL), wanted)

    def search(self, request: Request, order: Order, wanted: Callable[[], bool]) -> dict[str, Any] | None:
        """A target as in the result file, or None if the answer is no longer wanted."""
        test = [request.file, request.test, request.threads, request.after_earlier]
        self.next_test.write_text(json.dumps(test))
        self.is_resting = not request.test
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(order._asdict()).encode() + b"\n")
            self.process.stdin.flush()
        began = time.monotonic()
        waiting = select.poll()
        waiting.register(self.process.stdout, select.POLLIN)
        while not waiting.poll(LOOK_EVERY * 1000):
            if not wanted():
                self.is_ended = True
                self.process.terminate()  # It then answers with the runs that it has made.
        line = self.process.stdout.readline()
        if line:
            return {**json.loads(line)["targets"][0], "seconds": time.monotonic() - began}
        if not wanted():
            return None
        status = self.process.wait()
        reason = self.errors.read_text(errors="replace").strip()
        raise command.CannotTest(reason or f"the command ended with status {status}")

    def tear_down(self) -> None:
        if self.next_test.exists() and not self.is_ended:
            deadline = time.monotonic() + LONGEST_TEARDOWN
            self.rest(lambda: time.monotonic() < deadline)

    def close(self) -> None:
        try:
            with contextlib.suppress(command.CannotTest):
                self.tear_down()
        finally:
            self.end()

    def end(self) -> None:
        self.process.terminate()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()
        self.folder.cleanup()

"""What a search says to the user: the text of a failure, and the progress line."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING, Any, Iterator

import pytest

from .summary import counted, printable

if TYPE_CHECKING:
    from .budget import Candidate
    from .command import Answer
    from .search import Search

LONGEST_OUTPUT = 20000  # characters from the end of each stream, for pytest's report
LOG_EVERY = 30.0  # seconds between two progress lines where the output is not a terminal
# In a Python stack of the command's report: the frame that calls the test, and all that follow it.
CALLERS_OF_TEST = re.compile(
    r"^ {12}\w+\.py:\d+ in (pytest_pyfunc_call|_callTestMethod|call_fixture_func)\n( {12}.*\n?)*",
    re.MULTILINE,
)
# What `replay` says before it starts. For a pinned replay that is always this test, in this folder.
REPLAY_ANNOUNCEMENT = re.compile(r"^Replaying .*\n(.+\n)*\n", re.MULTILINE)


def describe(search: Search, answer: Answer) -> str:
    """The command's own report, under a line that serves pytest's short summary."""
    report = REPLAY_ANNOUNCEMENT.sub("", answer.text, count=1) if search.pinned else answer.text
    report = re.sub(f"(?m)^{re.escape(answer.target['name'])}  ", "", CALLERS_OF_TEST.sub("", report))
    if answer.failures:
        headline = answer.failures[0]["summary"].partition("\n")[0]
    elif answer.target["expect"] == "failure":
        headline = "a failure was expected, and none was found"
    else:
        headline = "warnings count as failures"
    added = [f"  Note    {note}" for note in search.notes]
    added += [f"  Report  {path}" for path in search.reports]
    return "\n\n".join(filter(None, [printable(headline), report.rstrip(), "\n".join(added)]))


def outputs(search: Search, answer: Answer) -> Iterator[tuple[str, str]]:
    """The name and the text of each stream that a failed run wrote to."""
    for name in filter(None, (failure["output"] for failure in answer.failures)):
        path = search.directory / name
        output = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        parts = re.split(r"(?m)^--- standard (?:output|error) ---\n", output, maxsplit=2)
        for stream, text in zip(("stdout", "stderr"), parts[1:]):
            if text.strip():
                yield stream, text[-LONGEST_OUTPUT:]


class Progress:
    def __init__(self, config: pytest.Config, tests: list[Candidate]) -> None:
        self.terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
        self.tests = tests
        self.due = 0.0
        self.is_shown = False

    def show(self, seconds_left: float) -> None:
        if not self.terminal or time.monotonic() < self.due:
            return
        begun, runs = sum(test.turn_length > 0 for test in self.tests), sum(test.runs for test in self.tests)
        line = (
            f"gilstress: searching {counted(len(self.tests), 'test')}:"
            f" {begun} begun, {counted(runs, 'run')}, {max(seconds_left, 0):.0f} s left"
        )
        writer = self.terminal._tw
        if not self.is_shown and writer.width_of_current_line:
            writer.line()
        self.terminal.currentfspath = None
        if self.terminal.isatty:
            writer.write(f"\r{line[: writer.fullwidth - 1]}\x1b[K", flush=True)
            self.is_shown = True
        else:
            writer.write(line + "\n", flush=True)
            self.due = time.monotonic() + LOG_EVERY

    def clear(self) -> None:
        if self.is_shown:
            self.terminal._tw.write("\r\x1b[K", flush=True)
            self.terminal._tw._current_line = ""
        self.is_shown = False

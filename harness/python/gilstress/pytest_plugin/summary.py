"""What the searches covered: a section on the terminal, and the file of --stress-json."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest

MOST_TESTS = 3  # under each note, unless pytest is verbose
FEW_RUNS = 20  # Each strategy has had only a run or two by then.
NOTHING = "nothing to search, as there was no second thread, child process or finalizer"
NEEDS_DELAY = "only when a stall outlasts a sleep or a timeout"  # in the command's note on one such run
DELAYED = (
    "These fail if a thread is delayed past a sleep or a timeout of theirs, as on a busy machine."
    " That is not counted unless --stress-max-stall is given."
)
CODE_SUFFIXES = (".py", ".pyc", ".pyi", ".pth", ".ipynb", ".so")
REPLAY_TYPE_WITHIN = 100  # bytes from the start of a replay file, which states its type second


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def remarks(target: dict[str, Any]) -> list[str]:
    found = [f"Warning: {warning['kind']}: {warning['summary']}" for warning in target["warnings"]]
    found += [f"Ignored: {failure['fingerprint']}" for failure in target["failures"] if failure["ignored"]]
    notes = [
        note["summary"] for note in target["notes"] if note["kind"] != "one-thread"
    ]  # It has a line above.
    found += [DELAYED if NEEDS_DELAY in note else note for note in notes]
    if any(not failure["ignored"] for failure in target["failures"]):
        found = [remark for remark in found if remark != DELAYED]
    if target["why_cold"] and not any(note["kind"] == "cold" for note in target["notes"]):
        found.append(f"Each run was a new process, because {target['why_cold']} at the snapshot.")
    return list(dict.fromkeys(found))


def is_an_input(path: Path, config: pytest.Config) -> bool:
    """Whether the file is code, a replay, pytest's configuration, or named by an argument."""
    if not path.is_file():
        return False
    folder = config.invocation_params.dir
    named = [*config.args, *(config.getoption("stress_ignore") or [])]
    inputs = [folder / name.partition("::")[0] for name in named] + [getattr(config, "inipath", None)]
    if any(each and os.path.isfile(each) and path.samefile(each) for each in inputs):
        return True
    with path.open("rb") as file:
        return path.suffix in CODE_SUFFIXES or b'"gilstress-replay"' in file.read(REPLAY_TYPE_WITHIN)


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.targets: dict[str, dict[str, Any]] = {}
        self.notes: dict[str, list[str]] = {}
        self.unsearched: dict[str, list[str]] = {}  # by the reason
        name = None if hasattr(config, "workerinput") else config.getoption("stress_json")
        self.path = config.invocation_params.dir / name if name else None
        if self.path:
            existing = next(place for place in (self.path, *self.path.parents) if place.exists())
            if existing.is_dir() == (existing == self.path) or not os.access(existing, os.W_OK):
                raise pytest.UsageError(f"--stress-json: cannot write to {name}")
            if is_an_input(Path(os.path.realpath(self.path)), config):
                raise pytest.UsageError(f"--stress-json {name} would overwrite an input of the tests")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        reason = getattr(report, "gilstress_unsearched", None)
        if reason and not hasattr(report, "context"):  # which a subtest's report has
            self.unsearched.setdefault(reason, []).append(report.nodeid)
        searched = getattr(report, "gilstress", None)
        if searched and (searched["target"]["failures"] or not searched["target"]["skipped"]):
            self.targets[report.nodeid] = {**searched["target"], "name": report.nodeid}
            self.notes[report.nodeid] = searched["notes"] + remarks(searched["target"])

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if not self.path:
            return
        result = {
            "format": 1,
            "seconds": sum(target["seconds"] for target in self.targets.values()),
            "interrupted": exitstatus == pytest.ExitCode.INTERRUPTED,
            "strict": bool(self.config.getoption("stress_strict")),
            "targets": list(self.targets.values()),
            "unsearched": [{"reason": reason, "tests": tests} for reason, tests in self.unsearched.items()],
        }
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(json.dumps(result, indent=1) + "\n")
        except OSError as error:
            pytest.exit(
                f"--stress-json: cannot write {self.path}: {error.strerror}", pytest.ExitCode.USAGE_ERROR
            )

    def listed(self, tests: list[str]) -> list[str]:
        most = len(tests) if self.config.option.verbose > 0 else MOST_TESTS
        rest = [f"  and {len(tests) - most} more"] if len(tests) > most else []
        return [f"  {test}" for test in tests[:most]] + rest

    def searched_lines(self) -> list[str]:
        left_out = {test for tests in self.unsearched.values() for test in tests}
        targets = [target for test, target in self.targets.items() if test not in left_out]
        runs, schedules = (sum(target[field] for target in targets) for field in ("runs", "schedules"))
        serial = sum(not (each["choices"] or each["chaos_runs"] or each["failures"]) for each in targets)
        few = [each["name"] for each in targets if each["runs"] < FEW_RUNS and not each["failures"]]
        lines = [
            f"{counted(len(targets), 'test')} stressed: {counted(runs, 'run')},"
            f" {counted(schedules, 'distinct schedule')}"
        ]
        if self.config.option.verbose > 0:
            lines += [f"  {each['name']}: {counted(each['runs'], 'run')}" for each in targets]
        if serial:
            lines.append(
                f"{counted(serial, 'test')} had nothing to interleave: no two threads could run at once"
            )
        if few and self.config.pluginmanager.has_plugin("gilstress-suite"):
            lines.append(
                f"{len(few)} of them had fewer than {FEW_RUNS} runs, which says little."
                " Allow more with --stress-budget, or run again to go on from here"
            )
            lines += self.listed(few)
        return lines

    def unsearched_lines(self) -> list[str]:
        lines = []
        for reason, tests in sorted(self.unsearched.items(), key=lambda each: -len(each[1])):
            lines.append(f"{counted(len(tests), 'test')} not searched: {reason}")
            if self.config.option.verbose > 1 or reason != NOTHING:
                lines += self.listed(tests)
        return lines

    def note_lines(self) -> list[str]:
        tests_by_note: dict[str, list[str]] = {}
        for test, notes in self.notes.items():
            for note in notes:
                tests_by_note.setdefault(note, []).append(test)
        return [line for note, tests in tests_by_note.items() for line in (note, *self.listed(tests))]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.targets or self.unsearched:
            terminalreporter.section("gilstress")
            for line in self.searched_lines() + self.unsearched_lines() + self.note_lines():
                terminalreporter.line(printable(line))

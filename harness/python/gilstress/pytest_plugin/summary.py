"""What the searches covered: a section on the terminal, and the file of --stress-json."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest

MOST_TESTS = 3  # under each note, unless pytest is verbose
CODE_SUFFIXES = (".py", ".pyc", ".pyi", ".pth", ".ipynb", ".so")
REPLAY_TYPE_WITHIN = 100  # bytes from the start of a replay file, which states its type second


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def remarks(target: dict[str, Any]) -> list[str]:
    found = [f"Warning: {warning['kind']}: {warning['summary']}" for warning in target["warnings"]]
    found += [f"Ignored: {failure['fingerprint']}" for failure in target["failures"] if failure["ignored"]]
    found += [note["summary"] for note in target["notes"]]
    if target["why_cold"] and not any(note["kind"] == "cold" for note in target["notes"]):
        found.append(f"Each run was a new process, because {target['why_cold']} at the snapshot.")
    return found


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
        name = None if hasattr(config, "workerinput") else config.getoption("stress_json")
        self.path = config.invocation_params.dir / name if name else None
        if self.path:
            existing = next(place for place in (self.path, *self.path.parents) if place.exists())
            if existing.is_dir() == (existing == self.path) or not os.access(existing, os.W_OK):
                raise pytest.UsageError(f"--stress-json: cannot write to {name}")
            if is_an_input(Path(os.path.realpath(self.path)), config):
                raise pytest.UsageError(f"--stress-json {name} would overwrite an input of the tests")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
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
        }
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(json.dumps(result, indent=1) + "\n")
        except OSError as error:
            pytest.exit(
                f"--stress-json: cannot write {self.path}: {error.strerror}", pytest.ExitCode.USAGE_ERROR
            )

    def note_lines(self) -> list[str]:
        tests_by_note: dict[str, list[str]] = {}
        for test, notes in self.notes.items():
            for note in notes:
                tests_by_note.setdefault(note, []).append(test)
        lines = []
        for note, tests in tests_by_note.items():
            shown = tests if self.config.option.verbose > 0 else tests[:MOST_TESTS]
            lines += [note, *(f"  {test}" for test in shown)]
            lines += [f"  and {len(tests) - len(shown)} more"] * (shown != tests)
        return lines

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        targets = self.targets.values()
        if not targets:
            return
        runs, schedules = (sum(target[field] for target in targets) for field in ("runs", "schedules"))
        serial = sum(not (each["choices"] or each["chaos_runs"] or each["failures"]) for each in targets)
        lines = [
            f"{counted(len(targets), 'test')} stressed: {counted(runs, 'run')},"
            f" {counted(schedules, 'distinct schedule')}"
        ]
        if serial:
            lines.append(
                f"{counted(serial, 'test')} had nothing to interleave: no two threads could run at once"
            )
        terminalreporter.section("gilstress")
        for line in lines + self.note_lines():
            terminalreporter.line("".join(letter if letter.isprintable() else "?" for letter in line))

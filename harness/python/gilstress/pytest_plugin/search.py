"""The search of one test's schedules, from the outer pytest."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pytest

from . import command
from .command import Answer, CannotTest
from .pinned import Pinned
from .request import ALL_FIXTURES, EARLIER, MODULE, Request, name_in_file
from .settings import as_arguments
from .threads import allowed_threads

DEFAULT_BUDGET = {"runs": 500, "time": 5}
REPORTS = {"html": "report.html", "trace": "trace.json"}


def pytest_arguments(config: pytest.Config) -> tuple[str, ...]:
    plugins = [f"-p{name}" for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name]
    added = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    return (*plugins, *added, *map(str, config.invocation_params.args))


def folder_name(item: pytest.Item) -> str:
    digest = hashlib.sha256(os.fsencode(item.nodeid)).hexdigest()
    return re.sub("[^A-Za-z0-9_]+", "-", item.name)[:60].strip("-") + "-" + digest[:6]


def may_be_a_leak(answer: Answer) -> bool:
    """Whether the failures came only in runs that had others before them, and not in a new process."""
    return bool(answer.failures) and all(
        not failure["confirmed"] and failure["first_run"] > 1 and failure["replay_rate"] in (None, 0)
        for failure in answer.failures
    )


class Search:
    def __init__(self, item: pytest.Item, settings: dict[str, Any], import_from_cwd: bool) -> None:
        """Raises CannotTest for wrong input, before anything is started."""
        self.directory = item.config.invocation_params.dir
        self.pinned = Pinned(settings["replay"], item) if "replay" in settings else None
        if self.pinned:
            settings = {**self.pinned.settings(), **settings}
        elif not settings.keys() & DEFAULT_BUDGET.keys():
            settings = {**DEFAULT_BUDGET, **settings}
        # Tests are not written to run beside themselves: they may share a port, a file or a database.
        self.settings = {"jobs": 1, **settings}
        self.out = os.path.join(settings.get("out", "stress-out"), folder_name(item))
        self.notes: list[str] = []
        self.reports: list[str] = []
        threads, reason = allowed_threads(item, settings.get("threads", 1))
        if reason:
            self.notes.append(f"The body ran on one thread, because {reason}.")
        self.request = Request(
            file=os.path.relpath(item.path, self.directory),
            test=name_in_file(item),
            threads=threads,
            snapshot_before=ALL_FIXTURES if settings.get("no_snapshot") else settings.get("snapshot_before", ""),
            import_from_cwd=import_from_cwd,
            pytest_arguments=pytest_arguments(item.config),
        )

    def run(self, program: str) -> Answer:
        """Starts again with an earlier snapshot for as long as runs turn out not to be independent."""
        tried = set()
        while True:
            tried.add(self.request.snapshot_before)
            answer = self.attempt(program)
            if answer.refusal.startswith(EARLIER):
                fixture, _, reason = answer.refusal[len(EARLIER) :].partition(", which ")
                note = f"Each run set up the fixtures from {fixture} on, because it {reason}."
            elif may_be_a_leak(answer):
                fixture = ALL_FIXTURES
                note = (
                    "Each run set up all fixtures, because a failure that came after other runs did not come"
                    f" in a new process: {answer.failures[0]['summary']}"
                )
            else:
                return answer
            if ALL_FIXTURES in tried:
                return answer
            self.discard_files(answer)
            self.notes.append(note)
            self.request = self.request._replace(snapshot_before=ALL_FIXTURES if fixture in tried else fixture)

    def attempt(self, program: str) -> Answer:
        arguments = [f"--out={self.out}", *as_arguments(self.settings)]
        with tempfile.TemporaryDirectory(prefix="gilstress-pytest-") as name:
            scratch = Path(name)
            copy = scratch / "pinned.replay.json"
            reports = {option: file for option, file in REPORTS.items() if self.settings.get(option)}
            arguments += [f"--{option}={scratch / file}" for option, file in reports.items()]
            if self.pinned:
                self.pinned.write_for(self.request, self.settings, copy)
                arguments = ["replay", "--search", *arguments, str(copy)]
            else:
                arguments += ["--manual-snapshot"] * (not self.settings.get("no_snapshot"))
                arguments += ["-m", MODULE, *self.request.words()]
            try:
                answer = command.run(program, arguments, self.directory, scratch)
            except CannotTest as error:
                if not self.pinned:
                    raise
                raise CannotTest(str(error).replace(str(copy), str(self.pinned.path))) from None
            self.reports = [os.path.join(self.out, file) for file in reports.values() if answer.failures]
            for report in self.reports:
                shutil.copyfile(scratch / os.path.basename(report), self.directory / report)
            return answer

    def discard_files(self, answer: Answer) -> None:
        names = [failure[field] for failure in answer.failures for field in ("replay", "output")]
        for name in filter(None, names + self.reports):
            (self.directory / name).unlink()

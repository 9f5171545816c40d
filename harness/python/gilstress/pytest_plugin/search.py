"""The search of one test's schedules, from the outer pytest."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any, Callable

import pytest

from . import command
from .command import Answer
from .pinned import Pinned, SeenInSeries
from .request import ALL_FIXTURES, EARLIER, MODULE, Request
from .settings import IMPORTS_FROM_CWD, as_arguments
from .subject import Subject

DEFAULT_BUDGET = {"runs": 500, "time": 5}
AFTER_EARLIER = "The earlier tests of its file ran first, because it fails without them."
REPORTS = {"html": "report.html", "trace": "trace.json"}
LONGEST_REAL_RUN = 10  # seconds, for the run that tells whether the virtual clock caused a failure
AS_IN_EVERY_RUN = ("seed", "cpus", "timeout", "max_memory", "finalize", "preload", "no_snapshot", "no_follow")


def pytest_arguments(config: pytest.Config) -> tuple[str, ...]:
    plugins = [f"-p{name}" for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name]
    added = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    return (*plugins, *added, *map(str, config.invocation_params.args))


def folder_name(subject: Subject) -> str:
    digest = hashlib.sha256(os.fsencode(subject.nodeid)).hexdigest()
    return re.sub("[^A-Za-z0-9_]+", "-", subject.name)[:60].strip("-") + "-" + digest[:6]


def may_be_a_leak(answer: Answer) -> bool:
    """Whether the failures came only in runs that had others before them, and not in a new process."""
    return bool(answer.failures) and all(
        not failure["confirmed"] and failure["first_run"] > 1 and failure["replay_rate"] in (None, 0)
        for failure in answer.failures
    )


def cause(answer: Answer) -> str:
    return str(answer.failures[0]["summary"]).partition("\n")[0]


def fails_unforced(answer: Answer) -> bool:
    return any(failure["unstressed"] and failure["kind"] == "exception" for failure in answer.failures)


class Search:
    def __init__(
        self,
        config: pytest.Config,
        subject: Subject,
        settings: dict[str, Any],
        pinned: Pinned | None = None,
        after_earlier: bool = False,
    ) -> None:
        self.directory = config.invocation_params.dir
        self.pinned = pinned
        if not pinned and not settings.keys() & DEFAULT_BUDGET.keys():
            settings = {**DEFAULT_BUDGET, **settings}
        # Tests are not written to run beside themselves: they may share a port, a file or a database.
        self.settings = {"jobs": 1, **settings}
        self.out = os.path.join(settings.get("out", "stress-out"), folder_name(subject))
        self.notes: list[str] = []
        self.reports: list[str] = []
        self.is_cancelled: Callable[[], bool] = lambda: False
        if subject.why_one_thread:
            self.notes.append(f"The body ran on one thread, because {subject.why_one_thread}.")
        self.request = Request(
            file=subject.file,
            test=subject.test,
            threads=subject.threads,
            snapshot_before=ALL_FIXTURES
            if settings.get("no_snapshot")
            else settings.get("snapshot_before", ""),
            import_from_cwd=IMPORTS_FROM_CWD,
            pytest_arguments=pytest_arguments(config),
            after_earlier=after_earlier or settings.get("after_earlier", False),
        )
        self.may_need_earlier = subject.has_earlier and not self.request.after_earlier and not pinned

    def run(self, program: str) -> Answer:
        """Searches again with a slower setting for as long as gilstress itself may have caused the answer."""
        tried = set()
        while True:
            tried.add(self.request.snapshot_before)
            answer = self.attempt(program)
            earlier = self.request.snapshot_before != ALL_FIXTURES
            if earlier and answer.refusal.startswith(EARLIER):
                fixture, _, reason = answer.refusal[len(EARLIER) :].partition(", which ")
                self.request = self.request._replace(
                    snapshot_before=ALL_FIXTURES if fixture in tried else fixture
                )
                note = f"Each run set up the fixtures from {fixture} on, because it {reason}."
            elif earlier and may_be_a_leak(answer):
                self.request = self.request._replace(snapshot_before=ALL_FIXTURES)
                note = (
                    f"Each run set up all fixtures, because this came only after other runs: {cause(answer)}"
                )
            elif self.needs_real_clock(program, answer):
                self.settings["real_time"] = True
                note = f"Runs used the real clock, because this came only on the virtual one: {cause(answer)}"
            elif self.needs_earlier_tests(program, answer):
                self.request = self.request._replace(after_earlier=True)
                note = AFTER_EARLIER
            else:
                return answer
            self.discard_files(answer)
            self.notes.append(note)

    def needs_real_clock(self, program: str, answer: Answer) -> bool:
        """A test that compares its clock with the times of files may fail only on the virtual clock."""
        has_own_clock = self.pinned and not isinstance(self.pinned, SeenInSeries)
        if has_own_clock or "real_time" in self.settings or not answer.failures:
            return False
        if not all(each["unstressed"] and each["kind"] == "exception" for each in answer.failures):
            return False
        return self.passes_once(program, answer, self.request, real_time=True)

    def needs_earlier_tests(self, program: str, answer: Answer) -> bool:
        is_possible, self.may_need_earlier = self.may_need_earlier and fails_unforced(answer), False
        return is_possible and self.passes_once(program, answer, self.request._replace(after_earlier=True))

    def passes_once(self, program: str, answer: Answer, request: Request, **changed: Any) -> bool:
        with tempfile.TemporaryDirectory(prefix="gilstress-pytest-") as scratch:
            once: dict[str, Any] = {"runs": 1, "jobs": 1, "timeout": LONGEST_REAL_RUN, **changed}
            # The command spends no time on shrinking and confirming what it is to ignore.
            once["ignore"] = [failure["signature"] for failure in answer.failures]
            kept = {name: self.settings[name] for name in AS_IN_EVERY_RUN if name in self.settings}
            arguments = [f"--out={scratch}", *self.target_arguments({**once, **kept}, request)]
            again = command.run(program, arguments, self.directory, Path(scratch), self.is_cancelled)
        return not again.status and not again.target["failures"]

    @staticmethod
    def target_arguments(settings: dict[str, Any], request: Request) -> list[str]:
        snapshot = [] if settings.get("no_snapshot") else ["--manual-snapshot"]
        return [*as_arguments(settings), *snapshot, "-m", MODULE, *request.words()]

    def attempt(self, program: str) -> Answer:
        reports = {option: file for option, file in REPORTS.items() if self.settings.get(option)}
        with tempfile.TemporaryDirectory(prefix="gilstress-pytest-") as name:
            scratch = Path(name)
            arguments = [f"--out={self.out}", *(f"--{key}={scratch / file}" for key, file in reports.items())]
            if self.pinned:
                with self.pinned.adapted(self.request, self.settings, scratch) as copy:
                    arguments = ["replay", "--search", *arguments, *as_arguments(self.settings), copy]
                    answer = command.run(program, arguments, self.directory, scratch, self.is_cancelled)
            else:
                arguments += self.target_arguments(self.settings, self.request)
                answer = command.run(program, arguments, self.directory, scratch, self.is_cancelled)
            self.reports = [os.path.join(self.out, file) for file in reports.values() if answer.failures]
            for report in self.reports:
                self.keep_report(scratch / os.path.basename(report), self.directory / report)
        return answer

    @staticmethod
    def keep_report(written: Path, kept: Path) -> None:
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(written, kept)
        except OSError as error:
            raise command.CannotTest(f"cannot write {kept}: {error.strerror}") from None

    def discard_files(self, answer: Answer) -> None:
        names = [failure[field] for failure in answer.failures for field in ("replay", "output")]
        for name in filter(None, names + self.reports):
            (self.directory / name).unlink()
        with contextlib.suppress(OSError):  # it has the files of earlier failures, or was never made
            (self.directory / self.out).rmdir()

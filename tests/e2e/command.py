"""Runs ./stress as a user would, and judges what it reports."""

import contextlib
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Union

import pytest

from .settings import COMMAND, PATIENCE, REPLAYS

SUBCOMMANDS = {"replay", "imports", "audit", "fuzz", "merge", "list", "doctor"}

# These would change the interpreter that is chosen, or hide a bug in buffered output.
UNWANTED_VARIABLES = {"PYTHONUNBUFFERED", "VIRTUAL_ENV", "CONDA_PREFIX"}


def wait_until(condition):
    """Returns whether the condition came true within half a minute."""
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


# The type of the fixture `write`.
Write = Callable[[str, Union[str, bytes]], Path]


@dataclass(repr=False)
class Outcome:
    status: int
    stdout: str
    stderr: str
    result: Optional[dict]  # None if no result file was written

    def __repr__(self):
        return f"<exit status {self.status}>"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def target(self):
        assert self.result is not None, "no result file"
        assert self.result["format"] == 1
        assert len(self.result["targets"]) == 1
        return self.result["targets"][0]

    @property
    def failure(self):
        assert self.target["failures"], "nothing was found"
        return self.target["failures"][0]

    def assert_clean(self, runs):
        """Checks that all the runs were made, and that none failed."""
        assert self.target["failures"] == []
        assert (self.status, self.target["skipped"], self.target["runs"]) == (0, None, runs)

    def assert_found(self, *kinds):
        """Checks for a confirmed failure of one of these kinds, and returns it."""
        assert self.status == 1
        assert self.failure["kind"] in kinds
        assert self.failure["confirmed"] is True
        return self.failure

    def assert_refused(self, status, *words):
        """Checks for this exit status, and a message that holds the words."""
        assert self.status == status
        assert self.output.strip()
        for word in words:
            assert word in self.output


class Invocation:
    """One started command. Its output goes to files, which no surviving process can hold open against us."""

    def __init__(self, program, arguments, folder, cwd, environment):
        folder.mkdir()
        self._folder = folder
        head = 1 if arguments and arguments[0] in SUBCOMMANDS else 0
        outputs = ["--out", folder / "out", "--json", folder / "result.json"]
        command = [str(word) for word in (program, *arguments[:head], *outputs, *arguments[head:])]
        print("$", *command)
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def finish(self):
        try:
            self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            pytest.fail(f"still running after {PATIENCE} s:\n{self._read('stdout')}{self._read('stderr')}")
        result = self._folder / "result.json"
        outcome = Outcome(
            self.process.returncode,
            self._read("stdout"),
            self._read("stderr"),
            json.loads(result.read_bytes()) if result.exists() and result.stat().st_size else None,
        )
        print(outcome.output[-20000:])
        return outcome

    def _read(self, name):
        return (self._folder / name).read_text(encoding="utf-8", errors="replace")


class Stress:
    """Call it with the command's arguments. `cwd` and `env` (added variables) are accepted throughout."""

    def __init__(self, folder, program=COMMAND):
        self._folder = folder
        self._program = program
        self._started = 0

    def __call__(self, *arguments, **where):
        return self.start(*arguments, **where).finish()

    def start(self, *arguments, cwd=None, env=None):
        environment = {name: value for name, value in os.environ.items() if name not in UNWANTED_VARIABLES}
        environment.update({name: str(value) for name, value in (env or {}).items()})
        self._started += 1
        folder = self._folder / f"call-{self._started}"
        return Invocation(self._program, arguments, folder, cwd or self._folder, environment)

    def search(self, *arguments, runs, seed=1, jobs=1, **where):
        """A campaign that is the same on every machine."""
        return self("--runs", runs, "--seed", seed, "--jobs", jobs, *arguments, **where)

    def assert_replays(self, failure, times=REPLAYS, **where):
        for _ in range(times):
            again = self("replay", failure["replay"], **where)
            assert again.status == 1
            assert again.failure["signature"] == failure["signature"]

    def survivors(self):
        """The ids of live processes whose command line names a file in this test's folder."""
        marker = os.fsencode(self._folder) + b"/"
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if marker in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    def kill_survivors(self):
        for pid in self.survivors():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

"""Finds the gilstress command, and runs it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Callable, NamedTuple

INTERRUPTED = 130
PR_SET_PDEATHSIG = 1

# The first two reach the inner pytest as arguments, so that a replay has them. The others would start
# coverage in it, or move its temporary files out of the folder that is put back between runs.
WITHHELD = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DEBUG_TEMPROOT", "COV_CORE_", "COVERAGE_PROCESS_")


class CannotTest(Exception):
    pass


class Answer(NamedTuple):
    status: int
    text: str
    target: dict[str, Any]  # as in the result file

    @property
    def refusal(self) -> str:
        return self.target["skipped"] or ""

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [failure for failure in self.target["failures"] if not failure["ignored"]]


def find() -> str:
    chosen = os.environ.get("GILSTRESS_COMMAND")
    if chosen:
        found = shutil.which(chosen)
        if not found:
            raise CannotTest(f"GILSTRESS_COMMAND is {chosen}, which is not a program")
        return os.path.abspath(found)
    folders = [os.path.dirname(sys.executable), sysconfig.get_path("scripts"), *os.get_exec_path()]
    checkout = os.path.join(os.path.realpath(__file__), *[os.pardir] * 5, "stress")
    found = shutil.which("gilstress", path=os.pathsep.join(folders)) or shutil.which(
        os.path.normpath(checkout)
    )
    if not found:
        raise CannotTest("there is no gilstress command: put it on PATH, or name it in GILSTRESS_COMMAND")
    return os.path.abspath(found)


def ending_with_us() -> Callable[[], object] | None:
    """For a child to call, so that it does not search on if pytest is killed."""
    with contextlib.suppress(ImportError):
        import ctypes

        return functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
    return None


def run(command: str, arguments: list[str], directory: Path, scratch: Path) -> Answer:
    result = scratch / "result.json"
    result.write_bytes(b"")
    process = subprocess.Popen(
        [command, f"--json={result}", f"--python={sys.executable}", *arguments],
        cwd=directory,
        env={name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=ending_with_us(),
    )
    try:
        text = process.communicate()[0].decode(errors="replace").strip()
    except BaseException:
        # The command ends all that it started, and removes its temporary files.
        process.terminate()
        process.communicate()
        raise
    if process.returncode == INTERRUPTED:
        raise KeyboardInterrupt
    if not result.stat().st_size:
        raise CannotTest(text or f"{command} ended with status {process.returncode}")
    return Answer(process.returncode, text, json.loads(result.read_bytes())["targets"][0])

"""Finds the gilstress command, and runs it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Callable, NamedTuple

INTERRUPTED = 130
PR_SET_PDEATHSIG = 1
LOOK_EVERY = 0.2  # seconds between two checks of whether a search is still wanted
# How the command refuses an interpreter or a C library that it cannot control.
UNSUPPORTED = re.compile("is not supported: |is not CPython|glibc 2.28 or newer|does not expect them")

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


def why_unsupported() -> str | None:
    """What can be told without running the command."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return (
            f"gilstress needs Linux on x86-64 or aarch64, and this is {sys.platform} on {platform.machine()}"
        )
    if platform.python_implementation() != "CPython":
        return f"gilstress needs CPython, and this is {platform.python_implementation()}"
    return None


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


def prctl(option: int, value: int) -> Callable[[], object]:
    """The call, ready to be made between a fork and an exec. It does nothing where Python lacks ctypes."""
    with contextlib.suppress(ImportError):
        import ctypes

        return functools.partial(ctypes.CDLL(None).prctl, option, ctypes.c_ulong(value))
    return lambda: None


def start(words: list[str], directory: Path, stdin: Any, stderr: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        words,
        cwd=directory,
        env={name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        # It must not search on if pytest is killed.
        preexec_fn=prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
    )


def output_of(process: subprocess.Popen[bytes], is_cancelled: Callable[[], bool]) -> bytes:
    while not is_cancelled():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=LOOK_EVERY)[0]
    raise CannotTest("pytest stopped first")


def run(
    command: str, arguments: list[str], directory: Path, scratch: Path, is_cancelled: Callable[[], bool]
) -> Answer:
    result = scratch / "result.json"
    result.write_bytes(b"")
    words = [command, f"--json={result}", f"--python={sys.executable}", *arguments]
    process = start(words, directory, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    try:
        text = output_of(process, is_cancelled).decode(errors="replace").strip()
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

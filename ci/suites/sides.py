"""Runs one module of CPython's tests on one side of the comparison: plainly, or under control."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Dict, List

SUITES = Path(__file__).resolve().parent
ROOT = SUITES.parents[1]
PATIENCE = 60  # seconds without news before a test counts as hung; the slowest one takes half of it
LOOK_INTERVAL = 0.05  # seconds
NO_LIMIT = 86400  # seconds, for gilstress, since hangs are found here one test at a time
CLONE_NEWUTS, CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x04000000, 0x40000000, 0x8914, 1

Outcomes = Dict[str, List[str]]  # For each test's id: passed, failed, skipped or stopped, and the details.


def entries(path: Path) -> list[str]:
    lines = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def leave_the_network() -> None:
    """Where we may, gives this process and its children a network that has nothing but loopback."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET | CLONE_NEWUTS) == 0:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def stop_ignoring_signals() -> None:
    """A background job ignores these, and a plain run would inherit that. A controlled one never does."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def watch(process: subprocess.Popen[bytes], record: Path) -> None:
    """Waits for the process as long as its record grows, and then ends what is left of its group."""
    size, grew_at = 0, time.monotonic()
    ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
    while not os.waitid(os.P_PID, process.pid, ended) and time.monotonic() - grew_at < PATIENCE:
        time.sleep(LOOK_INTERVAL)
        if record.exists() and record.stat().st_size != size:
            size, grew_at = record.stat().st_size, time.monotonic()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def attempt(python: Path, module: str, choice: dict[str, list[str]], controlled: bool, log: Path) -> Outcomes:
    with tempfile.TemporaryDirectory() as folder, open(log, "ab") as output:
        record, choice_file = Path(folder, "record"), Path(folder, "choice")
        choice_file.write_text(json.dumps(choice))
        stress = [
            ROOT / "stress",
            "--runs",
            1,
            "--jobs",
            1,
            "--timeout",
            NO_LIMIT,
            "--out",
            folder,
            "--python",
        ]
        program = [python, SUITES / "record_unittest.py", record, module, choice_file]
        process = subprocess.Popen(
            [str(word) for word in [*(stress if controlled else []), *program]],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**os.environ, "TMPDIR": folder},
            start_new_session=True,
        )
        watch(process, record)
        lines = record.read_text(encoding="utf-8").splitlines() if record.exists() else []
    return {test: rest for test, *rest in map(json.loads, lines)}


def run(python: Path, module: str, only: list[str], controlled: bool, log: Path) -> Outcomes:
    """A test that crashes or hangs is recorded as stopped, and a new process goes on with the next one."""
    outcomes: Outcomes = {}
    choice = {"only": only, "without": entries(SUITES / "not_run.txt")}
    while "" not in outcomes:
        more = attempt(python, module, {**choice, "done": list(outcomes)}, controlled, log)
        if more.keys() <= outcomes.keys():
            return {**outcomes, module: ["stopped", "the module did not come to its end"]}
        outcomes.update(more)
    del outcomes[""]
    return outcomes

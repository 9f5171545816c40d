"""Correct programs whose children end, stop or leave in ways that must not keep the turn from the others."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Callable

HOUR = 3600


def start(work: Callable[[], object]) -> int:
    pid = os.fork()
    if not pid:
        try:
            os._exit(1 if work() is True else 0)
        finally:
            os._exit(2)
    return pid


def status_of(pid: int) -> int:
    return os.waitpid(pid, 0)[1]


def one_clock() -> None:
    before = time.monotonic()
    workers = [start(lambda: time.sleep(HOUR)) for _ in range(3)]
    assert [status_of(pid) for pid in workers] == [0, 0, 0]
    assert HOUR <= time.monotonic() - before < HOUR + 1


def killed() -> None:
    def count() -> None:
        while True:
            str(os.getpid())

    workers = [start(count), start(signal.pause), start(lambda: os.kill(os.getpid(), signal.SIGKILL))]
    time.sleep(0.002)
    os.kill(workers[0], signal.SIGKILL)
    os.kill(workers[1], signal.SIGTERM)
    assert [status_of(pid) for pid in workers] == [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]


def stopped() -> None:
    pid = start(lambda: os.kill(os.getpid(), signal.SIGSTOP))
    assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
    os.kill(pid, signal.SIGCONT)
    assert status_of(pid) == 0


def daemonised() -> None:
    reading, writing = os.pipe()

    def serve() -> None:
        os.write(writing, b"up")
        time.sleep(HOUR)

    assert status_of(start(lambda: (os.setsid(), start(serve)))) == 0
    assert os.read(reading, 2) == b"up"


def other_programs() -> None:
    assert status_of(start(lambda: os.execvp("true", ["true"]))) == 0
    assert subprocess.check_output(["sh", "-c", "sleep 0.01; echo done"], timeout=HOUR) == b"done\n"
    assert os.system(f"{sys.executable} -S -c pass; exit 0") == 0
    time.sleep(HOUR)  # With those gone, time is virtual again.


def spinning() -> None:
    """The sleep ends, though a child spins and another keeps the clock real."""

    def spin() -> None:
        while True:
            pass

    subprocess.Popen(["sleep", str(HOUR)], start_new_session=True)
    start(spin)
    time.sleep(0.01)


def record_lock_cycle() -> None:
    """The kernel refuses the wait that would close a cycle of record locks."""
    with tempfile.TemporaryFile() as file:

        def lock_both(first: int, second: int) -> bool:
            fcntl.lockf(file, fcntl.LOCK_EX, 1, first)
            time.sleep(1)
            try:
                fcntl.lockf(file, fcntl.LOCK_EX, 1, second)
            except OSError as error:
                return error.errno == errno.EDEADLK
            return False

        workers = [start(lambda: lock_both(0, 1)), start(lambda: lock_both(1, 0))]
        assert sorted(os.WEXITSTATUS(status_of(pid)) for pid in workers) == [0, 1]


globals()[sys.argv[1]]()

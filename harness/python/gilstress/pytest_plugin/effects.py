"""Finds the fixtures that cannot come before the snapshot.

Every run tears down the fixtures that it inherited. That is sound for what they keep in memory or under
TMPDIR, of which each run has its own copy. It is not for a fixture that holds what a fork shares, such as a
socket, or whose teardown undoes something outside, which the next run would miss.
"""

from __future__ import annotations

import os
import stat
import sys
from typing import Any

MEMORY_DEVICES = 1  # the major number of /dev/null, /dev/zero and /dev/urandom

FILE_EVENTS = {"os.remove", "os.rmdir", "os.rename", "os.truncate", "open"}
OTHER_EVENTS = {
    "subprocess.Popen": "starts a process",
    "os.posix_spawn": "starts a process",
    "os.system": "starts a process",
    "os.kill": "signals a process",
    "socket.connect": "makes a connection",
}


def is_builtin(fixture: Any) -> bool:
    """pytest also makes fixtures of setup_module() and the like, with private names."""
    module = getattr(fixture.func, "__module__", None) or ""
    return module.startswith("_pytest.") and not fixture.argname.startswith("_")


def what_is_held() -> str | None:
    """What a fork of this process would share with it. runtime/snapshot/ can renew only some of that."""
    import fcntl  # The outer pytest imports this module on Windows too.

    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return "has a child process"
    except ChildProcessError:
        pass
    for descriptor in sorted(map(int, os.listdir("/proc/self/fd")))[3:]:
        try:
            file, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
        except OSError:  # the one that listed them
            continue
        if stat.S_ISREG(file.st_mode):
            if flags & os.O_ACCMODE == os.O_RDWR:
                return "holds a file open for reading and writing"
        elif not stat.S_ISDIR(file.st_mode) and os.major(file.st_rdev) != MEMORY_DEVICES:
            return "holds a socket, pipe or device"
    return None


class TeardownWatch:
    """Sees what Python code does outside the process. Adding to a log harms no later run."""

    def __init__(self) -> None:
        self.private = (os.path.realpath(os.environ["TMPDIR"]) + "/", "/dev/null", "/proc/")
        self.events = {*FILE_EVENTS, *OTHER_EVENTS}
        self.seen: str | None = None

    def start(self) -> None:
        """An audit hook lets threads switch inside built-ins, so it is added only after the body."""
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self.on_event)

    def stop(self) -> None:
        self.events.clear()

    def take(self) -> str | None:
        seen, self.seen = self.seen, None
        return seen

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in self.events:
            return
        if event in OTHER_EVENTS:
            self.seen = OTHER_EVENTS[event]
        elif self.changes_outside(event, arguments):
            self.seen = "changes a file outside TMPDIR"

    def changes_outside(self, event: str, arguments: tuple[Any, ...]) -> bool:
        if isinstance(arguments[0], int):
            return False
        if event == "open" and (not arguments[2] & os.O_ACCMODE or arguments[2] & os.O_APPEND):
            return False
        path = os.fsdecode(arguments[0])
        try:
            if event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1):
                path = os.path.join(os.readlink(f"/proc/self/fd/{arguments[1]}"), path)
            folder, name = os.path.split(os.path.abspath(path))
        except OSError:  # the working directory is gone
            return False
        path = os.path.join(os.path.realpath(folder), name)
        return not path.startswith(self.private) and "__pycache__" not in path

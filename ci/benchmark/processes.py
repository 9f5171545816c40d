"""Child processes, each in a group of its own, which does not outlive its use."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Iterable, Mapping

# These would choose another interpreter, hide a bug in buffered output, or slow every start.
UNWANTED = ("PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")


class Child:
    def __init__(
        self,
        command: Iterable[object],
        cwd: Path,
        variables: Mapping[str, object],
        stdout: IO[bytes] | int,
        stderr: IO[bytes],
    ) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(UNWANTED)}
        environment.update((name, str(value)) for name, value in variables.items())
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        self.ended = os.pidfd_open(self.process.pid)  # readable once it has ended

    def stop(self) -> int:
        """Returns the exit status. The group is killed before the leader is reaped, while its id is ours."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            os.close(self.ended)
        return self.process.returncode


def output_of(
    command: Iterable[object], cwd: Path, variables: Mapping[str, object], patience: float | None = None
) -> tuple[int, str]:
    """The exit status, and both streams together."""
    with tempfile.TemporaryFile() as log:
        try:
            child = Child(command, cwd, variables, log, log)
        except OSError as error:
            return 127, str(error)
        try:
            select.select([child.ended], [], [], patience)
        finally:
            status = child.stop()
        log.seek(0)
        return status, log.read().decode(errors="replace")

"""stress audit: finds a module's native types, gets instances, and writes the scripts that test them.

Only this file runs under the runtime, so that the reaper ends whatever it starts. The rest runs in plain
interpreters: survey.py leads, and docs/audit.md describes the whole.
"""

from __future__ import annotations

import functools
import os
import subprocess
import sys

from ..runner import CANNOT_TEST, refuse
from .confinement import FOLDER_VARIABLE, confine_run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
PLAIN_TRIES = 5  # under plain python a race may need several tries
PLAIN_SECONDS = 10  # then a try counts as hung
START_SURVEY = (
    "import sys; own = [entry for entry in sys.path if entry]; sys.path[:] = [sys.argv.pop(1)] + own; "
    "from gilstress.audit.survey import main; sys.path[:] = own; main(*sys.argv[1:])"
)


@functools.lru_cache(maxsize=None)
def idle_callbacks() -> str:
    """The library that lets a build with -fsanitize-coverage load. LD_PRELOAD takes no path with a space."""
    library = os.path.join(os.path.dirname(PACKAGES), "libgilstress-callbacks.so")
    return f"/proc/{os.getpid()}/fd/{os.open(library, os.O_RDONLY)}"


def plain_environment() -> dict[str, str]:
    """This process's environment, without the runtime and the heap settings that come with it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GILSTRESS_")}
    preloaded = [path for path in environment.get("LD_PRELOAD", "").split() if not path.startswith("/proc/")]
    environment["LD_PRELOAD"] = " ".join([*preloaded, idle_callbacks()])
    environment["GLIBC_TUNABLES"] = environment.get("GLIBC_TUNABLES", "").partition(":")[2]
    return environment


def prepare_survey(arguments: list[str]) -> Callable[[], None]:
    """Takes the arguments of survey.main()."""

    def run() -> None:
        command = [sys.executable, "-c", START_SURVEY, PACKAGES, *arguments]
        status = subprocess.call(command, env=plain_environment())
        if status:
            refuse(CANNOT_TEST, f"the search for types ended with status {status}")

    return run


def fails(command: list[str], tries: int, hang_counts: bool) -> bool:
    confine = functools.partial(confine_run, os.environ[FOLDER_VARIABLE], may_start_programs=True)
    try:
        return any(
            subprocess.call(command, env=plain_environment(), timeout=PLAIN_SECONDS, preexec_fn=confine)
            for _ in range(tries)
        )
    except subprocess.TimeoutExpired:
        return hang_counts


def prepare_plain(arguments: list[str]) -> Callable[[], None]:
    """KIND SCRIPT CONTROL [OPTION...]: exits with 0 if only the script fails under plain python."""
    kind, script, control, *options = arguments
    python = [sys.executable, *options]
    hang_counts = kind in ("deadlock", "hang")
    return lambda: sys.exit(
        not fails([*python, script], PLAIN_TRIES, hang_counts) or fails([*python, control], 1, hang_counts)
    )

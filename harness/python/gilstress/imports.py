"""Imports modules in a given order: launch.py imports PATH_COUNT FOLDER... MODULE...

Nothing here may load a native library, since which one comes first is what is being tested.
"""

from __future__ import annotations

import os
import sys

from . import snapshot
from .runner import CANNOT_TEST, fail, refuse
from .script import become_main

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

# Set beside LD_DEBUG, so that the supervisor can tell which import the loader's lines belong to.
MARK_VARIABLE = "GILSTRESS_MARK_IMPORTS"


def exists(name: str) -> bool:
    """Looks only for the top package, since finding anything below it would import it."""
    top = name.partition(".")[0]
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
    return top in sys.modules or any(finder.find_spec(top, None) for finder in finders)


def prepare(arguments: list[str]) -> Callable[[], None]:
    end_of_folders = 1 + int(arguments[0])
    folders, order = arguments[1:end_of_folders], arguments[end_of_folders:]
    marking = os.environ.pop(MARK_VARIABLE, None) is not None
    if marking:
        del os.environ["LD_DEBUG"]  # not for child processes
    namespace = become_main(["-c"], os.getcwd())
    if folders:
        sys.dont_write_bytecode = True  # a scenario's folder is not ours to write in
        sys.path[:0] = folders
    for name in order:
        if not exists(name):
            refuse(CANNOT_TEST, f"there is no module {name} on {sys.executable}")

    def run() -> None:
        snapshot()
        for name in order:
            if marking:
                os.write(2, f"\n{os.getpid()}:\timporting={name}\n".encode())
            try:
                namespace[name.partition(".")[0]] = __import__(name)
            except SystemExit as leaving:  # even with status 0, the rest would go untested
                fail(leaving)
                return

    return run

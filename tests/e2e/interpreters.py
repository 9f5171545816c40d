"""Finds interpreters by name."""

import os
import re
import shutil
from pathlib import Path

from .settings import CHECKOUT, INSTALLED

SYSTEM = f"{INSTALLED or '/usr'}/bin/python3"
FREE_THREADED = ["3.13t", "3.14t", "3.15t"]
SUPPORTED = ["system", "debug", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", *FREE_THREADED]


def folders():
    """The places that hold NAME/bin/python, in order of preference."""
    listed = os.environ.get("GILSTRESS_TEST_PYTHONS", "").split(":")
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return [
        *(Path(entry).resolve() for entry in listed if entry),
        CHECKOUT / "build/pythons",
        pyenv / "versions",
    ]


def find(name):
    """Returns the interpreter's path, or None. A name without a patch number accepts any patch release."""
    if name in ("system", "debug"):
        return shutil.which(SYSTEM if name == "system" else "python3-dbg")
    version, suffix = re.fullmatch(r"([\d.]+)(t?)", name).groups()
    accepted = re.compile(re.escape(version) + r"(\.\d+)?" + suffix)
    for folder in folders():
        for candidate in [folder / name / "bin/python", *sorted(folder.glob("*/bin/python"))]:
            if accepted.fullmatch(candidate.parents[1].name) and os.access(candidate, os.X_OK):
                return str(candidate)
    return None

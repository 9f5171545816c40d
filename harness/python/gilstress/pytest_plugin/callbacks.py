"""Lets the outer pytest import an extension that was built with -fsanitize-coverage.

The inner pytest has the runtime's callbacks. The outer one imports the same test modules in order to collect
them, so it gets a library of callbacks that do nothing.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterator

from .. import active

LIBRARY = "lib/gilstress/libgilstress-callbacks.so"


def installations() -> Iterator[Path]:
    """The folders that may hold lib/gilstress: a wheel's, an installed command's, and a checkout's."""
    yield Path(__file__).resolve().parents[1] / "_native"

    from .command import CannotTest, find

    with contextlib.suppress(CannotTest):
        folder = Path(find()).resolve().parent
        yield folder.parent
        yield folder / "build"


def load() -> None:
    """Does nothing if the library cannot be had, since only an instrumented extension will miss it."""
    if active():
        return
    library = next(filter(os.path.exists, (folder / LIBRARY for folder in installations())), None)
    if library:
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(str(library), os.RTLD_GLOBAL)

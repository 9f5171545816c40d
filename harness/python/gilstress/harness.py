"""Runs an unchanged Atheris harness: its set-up once, and its function once in each run.

Atheris still instruments the code and provides the data. Only its libFuzzer and its tracer are replaced.
"""

from __future__ import annotations

import os
import sys

from . import snapshot
from .runner import WRONG_INPUT, engine, refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn


class Harness:
    def __init__(self) -> None:
        self.function: Callable[[bytes], object] | None = None
        self.fallback = b""  # for a run to which no fuzzer gives data

    def set_up(self, arguments: list[str], function: Callable[[bytes], object], **_: object) -> list[str]:
        """Stands for atheris.Setup(). As there, a file among the arguments is the input to run."""
        self.function = function
        kept = [word for word in arguments if word.startswith("--") or not word.startswith("-")]
        files = [word for word in kept[1:] if os.path.isfile(word)]
        if len(files) > 1:
            refuse(WRONG_INPUT, "a harness takes one input file; for several, use fuzz --corpus DIR")
        if files:
            with open(files[0], "rb") as file:
                self.fallback = file.read()
        return kept

    def fuzz(self) -> NoReturn:
        """Stands for atheris.Fuzz(), which does not return either."""
        if not self.function:
            refuse(WRONG_INPUT, "the harness calls atheris.Fuzz() before atheris.Setup()")
        snapshot()
        data = engine().data()
        self.function(self.fallback if data is None else data)
        sys.exit()


def adopt_atheris() -> None:
    atheris: Any = __import__("atheris")
    harness = Harness()
    atheris.Setup, atheris.Fuzz = harness.set_up, harness.fuzz
    atheris._trace_branch = engine().branch
    atheris._trace_cmp = engine().compare
    atheris._trace_regex_match = engine().match

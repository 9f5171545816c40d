"""The programs that split.txt lists, each with its corrected twin."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/bench"
HALVES = ("tune", "held-out")


@dataclass(frozen=True)
class Subject:
    """One thing to run: a buggy program, or its twin."""

    name: str  # the program's, for both
    source: Path  # its folder in the checkout
    folder: Path  # where it is built
    python: str  # a name that e2e.interpreters knows
    entry: str  # a case's script, or a scenario's variant
    case: Any = None  # an e2e.cases.Version; None for a scenario

    @property
    def is_scenario(self) -> bool:
        return "/" in self.name


@dataclass(frozen=True)
class Program:
    name: str
    half: str
    buggy: Subject
    twin: Subject


def scenario(name: str, half: str) -> Program:
    family, variant = name.split("/")
    buggy, twin = (
        Subject(name, ROOT / "scenarios" / family, BUILD / "scenarios" / family / entry, "system", entry)
        for entry in (variant, "fixed")
    )
    return Program(name, half, buggy, twin)


def case(name: str, half: str) -> Program:
    def subject(label: str) -> Subject:
        version = importlib.import_module("e2e.cases").version_of(name, fixed=label == "twin")
        folder = BUILD / "cases" / name / label
        return Subject(name, version.script.parent, folder, version.python, version.script.name, version)

    buggy, twin = subject("buggy"), subject("twin")
    return Program(name, half, buggy, twin)


def all_programs() -> list[Program]:
    lines = [line.partition("#")[0].split() for line in (HERE / "split.txt").read_text().splitlines()]
    return [(scenario if "/" in name else case)(name, half) for half, name in filter(None, lines)]

"""What a night consists of. A new scenario or case is picked up from its manifest."""

from __future__ import annotations

import fnmatch
import importlib
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Job:
    name: str
    target: list[str] = field(default_factory=list)  # the arguments with which ./stress names it
    expect: str = "clean"
    fuzzer: str | None = None  # a libFuzzer target; None for a seeded search
    conformance: int | None = None  # its number among the jobs that run ci/conformance on their `python`
    python: str | None = None
    sources: list[Path] = field(default_factory=list)  # pybind11 modules to build for it
    flags: list[str] = field(default_factory=list)
    lacks: str | None = None  # why it does not apply to this machine


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def known_signatures(path: Path, job: str) -> list[str]:
    """Each line has an Id or a signature, then perhaps a pattern for its jobs, then a # remark."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    entries = [re.sub(r"^\s*Id\s|#.*", "", line).split() for line in lines]
    return [words[0] for words in entries if words and fnmatch.fnmatch(job, [*words, "*"][1])]


def scenario_jobs() -> Iterator[Job]:
    for path in sorted(ROOT.glob("scenarios/*/scenario.json")):
        manifest = read_json(path)
        for own in manifest["variants"]:
            variant = {"expect": "clean", **manifest, **own}
            if variant.get("optional"):
                continue
            name = f"{path.parent.name}/{variant['name']}"
            target = ["--scenario", path.parent.name, "--variant", variant["name"]]
            yield Job(f"scenario/{name}", target, variant["expect"])
            if variant["expect"] == "clean" and not variant.get("imports"):
                yield Job(f"fuzz/schedule/{name}", target, fuzzer="schedule")


def pybind11_version() -> list[int]:
    """Empty if there is none."""
    header = Path("/usr/include/pybind11/detail/common.h")
    text = header.read_text() if header.exists() else ""
    return [int(part) for part in re.findall(r"define PYBIND11_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)]


def case_job(script: Path, label: str, expect: str, version: str, flags: str = "") -> Job:
    python = importlib.import_module("e2e.interpreters").find(version)
    job = Job(f"case/{script.parent.name}/{label}", ["--python", str(python), str(script)], expect)
    job.python, job.sources, job.flags = python, sorted(script.parent.glob("*.cpp")), flags.split()
    if not python:
        job.lacks = f"no Python {version}"
    elif job.sources and not pybind11_version():
        job.lacks = "no pybind11"
    return job


def case_jobs() -> Iterator[Job]:
    """tests/cases/README.md describes the fields."""
    sys.path.append(str(ROOT / "tests"))
    for path in sorted(ROOT.glob("tests/cases/*/case.json")):
        case, natural = read_json(path), path.with_name("natural.py")
        if not case["failure"]:
            yield case_job(natural, "clean", "clean", case["python"])
            continue
        buggy = case_job(natural, "buggy", "failure", case["python"])
        if "fixed_pybind11" in case and pybind11_version() >= [*map(int, case["fixed_pybind11"].split("."))]:
            buggy.lacks = "this pybind11 has the fix"
        yield buggy
        fixed = natural if case["fixed_python"] or "fixed_flags" in case else path.with_name("fixed.py")
        yield case_job(
            fixed, "fixed", "clean", case["fixed_python"] or case["python"], case.get("fixed_flags", "")
        )


def conformance_jobs() -> Iterator[Job]:
    sys.path.append(str(ROOT / "ci/suites"))
    for number, name in enumerate(importlib.import_module("conformance").PYTHONS):
        yield Job(f"conformance/{name}", conformance=number, python=name)


def all_jobs() -> list[Job]:
    """Those that expect a failure come first: they end on finding it, and leave their time to the rest."""
    fuzzers = [Job(f"fuzz/{name}", fuzzer=name) for name in ("lifecycle", "readers")]
    jobs = [*scenario_jobs(), *case_jobs(), *fuzzers]
    ordered = sorted(jobs, key=lambda job: (job.expect != "failure", job.fuzzer is not None))
    return [*ordered, *conformance_jobs()]

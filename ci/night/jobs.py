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
sys.path.append(str(ROOT / "tests"))
cases = importlib.import_module("e2e.cases")


@dataclass
class Job:
    name: str
    target: list[str] = field(default_factory=list)  # the arguments with which ./stress names it
    expect: str = "clean"
    fuzzer: str | None = None  # a libFuzzer target; None for a seeded search
    script: list[str] = field(default_factory=list)  # a command that tests by itself; OUT is its folder
    turn: int | None = None  # its number among the jobs with a script, which the shards take in turn
    case: Any = None  # an e2e.cases.Version, whose packages and modules must be there first
    python: str | None = None  # the case's interpreter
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


def case_job(name: str, label: str, expect: str) -> Job:
    case = cases.version_of(name, fixed=label == "fixed")
    python = importlib.import_module("e2e.interpreters").find(case.python)
    job = Job(f"case/{name}/{label}", [str(case.script)], expect, case=case, python=python)
    if not python:
        job.lacks = f"no Python {case.python}"
    elif case.needs_pybind11 and not pybind11_version():
        job.lacks = "no pybind11"
    return job


def case_jobs() -> Iterator[Job]:
    for name, case in cases.MANIFESTS.items():
        if not case["failure"]:
            yield case_job(name, "clean", "clean")
            continue
        buggy = case_job(name, "buggy", "failure")
        if "fixed_pybind11" in case and pybind11_version() >= [*map(int, case["fixed_pybind11"].split("."))]:
            buggy.lacks = "this pybind11 has the fix"
        yield buggy
        yield case_job(name, "fixed", "clean")


def script_jobs() -> Iterator[Job]:
    sys.path.append(str(ROOT / "ci/suites"))
    scripts = {
        f"conformance/{name}": ["ci/conformance", "--python", name, "--out", "OUT"]
        for name in importlib.import_module("conformance").PYTHONS
    }
    scripts["install"] = ["ci/test-install", "-m", "slow", "-rfEs"]
    for turn, (name, script) in enumerate(scripts.items()):
        yield Job(name, script=script, turn=turn)


def harness_job() -> Job:
    script, python = ROOT / "fuzz/harness.py", importlib.import_module("e2e.interpreters").find("system")
    case = cases.Version(script, "system", (cases.ATHERIS,), (), ())
    return Job("fuzz/harness", [str(script), "--fixed"], fuzzer="harness", case=case, python=python)


def all_jobs() -> list[Job]:
    """Those that expect a failure come first: they end on finding it, and leave their time to the rest."""
    fuzzers = [Job(f"fuzz/{name}", fuzzer=name) for name in ("lifecycle", "readers")]
    jobs = [*scenario_jobs(), *case_jobs(), *fuzzers, harness_job()]
    ordered = sorted(jobs, key=lambda job: (job.expect != "failure", job.fuzzer is not None))
    return [*ordered, *script_jobs()]

"""Set-up, which no trial pays for: builds, virtual environments and caches. What is current is not redone."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

from .contenders import Package
from .processes import output_of
from .programs import BUILD, ROOT, Subject

STRESS_OUT = BUILD / "stress-out"


class Unavailable(Exception):
    """This machine lacks something."""


class Unsupported(Exception):
    """A peer does not support the interpreter that has the bug."""


def call(*command: object, cwd: Path = ROOT, **variables: object) -> str:
    status, output = output_of(command, cwd, variables)
    if status:
        last = output.strip().splitlines()[-1:]
        raise Unavailable(" ".join([f"{Path(str(command[0])).name} exited with {status}:", *last]))
    return output.strip()


@functools.lru_cache(maxsize=None)
def interpreter(name: str) -> str:
    path = importlib.import_module("e2e.interpreters").find(name)
    if not path:
        raise Unavailable(f"no Python {name}; ci/pythons or GILSTRESS_TEST_PYTHONS may supply it")
    return str(path)


@functools.lru_cache(maxsize=None)
def version_of(python: str) -> tuple[int, ...]:
    return tuple(map(int, call(python, "-c", "import sys; print(*sys.version_info[:3])").split()))


def make(stamp: Path, inputs: str, action: Callable[[], object]) -> None:
    """Does the action, unless it has been done for these inputs."""
    with contextlib.suppress(FileNotFoundError):
        if stamp.read_text() == inputs:
            return
    print(f"bench: preparing {stamp.parent.relative_to(BUILD)}", file=sys.stderr)
    action()
    stamp.write_text(inputs)


def environment_with(python_name: str, requirements: tuple[str, ...], isolated: bool = False) -> Path:
    """Returns the bin folder. Debian's NumPy and PyOpenCL are visible in it, unless it is isolated."""
    python, first = interpreter(python_name), requirements[0].partition("=")[0]
    folder = BUILD / "venvs" / f"{first}-{python_name}"

    def install() -> None:
        shared = ["--system-site-packages"] if python_name == "system" and not isolated else []
        call(python, "-m", "venv", "--clear", *shared, folder)
        call(folder / "bin/python", "-m", "pip", "install", "--quiet", "--only-binary=:all:", *requirements)

    make(folder / ".made", repr((python, requirements)), install)
    return folder / "bin"


def case_python(subject: Subject, more: tuple[str, ...] = ()) -> str:
    """The case's interpreter, with the packages that it requires and any more."""
    requires = subject.case.requires + more
    try:
        install = importlib.import_module("e2e.cases").with_packages
        return str(install(interpreter(subject.python), subject.python, requires))
    except subprocess.CalledProcessError:
        raise Unavailable(f"cannot install {', '.join(requires)} for Python {subject.python}") from None


def python_for(subject: Subject, package: Package | None) -> list[str]:
    """The words that start the subject's interpreter, with the package in it."""
    python = interpreter(subject.python)
    if not package:
        return [case_python(subject) if subject.case else python]
    if version_of(python) < package.oldest_python:
        raise Unsupported(
            "it needs Python {}.{}, and the bug is in an older one".format(*package.oldest_python)
        )
    if subject.python in package.no_wheel_for:
        raise Unsupported(f"it has no wheel for Python {subject.python}")
    if subject.case and subject.case.requires:
        tools = Path(case_python(subject, package.requirements)).parent
    else:
        tools = environment_with(subject.python, package.requirements)
    return [str(tools / name) for name in (package.launcher, "python") if name]


def stress_target(subject: Subject) -> list[str]:
    if subject.is_scenario:
        return ["--scenario", subject.source.name, "--variant", subject.entry]
    return ["--python", case_python(subject), str(subject.folder / subject.entry)]


def build_case(subject: Subject) -> None:
    shutil.copytree(subject.source, subject.folder, ignore=shutil.ignore_patterns("__pycache__"))
    for command in subject.case.build_commands(interpreter(subject.python), subject.folder):
        call(*command)


def build_scenario(subject: Subject) -> None:
    """For the peers, by the contract in docs/scenarios.md."""
    manifest = json.loads((subject.source / "scenario.json").read_text())
    variant = next({**manifest, **own} for own in manifest["variants"] if own["name"] == subject.entry)
    subject.folder.mkdir(parents=True)
    call(ROOT / "harness/install-packages", "--install", *variant.get("packages", []))
    if "build" in variant:
        call(
            *variant["build"],
            cwd=subject.source,
            GILSTRESS_BUILD_DIR=subject.folder,
            GILSTRESS_PYTHON=interpreter(subject.python),
            GILSTRESS_INCLUDE=ROOT / "harness/include",
        )


def build(subject: Subject) -> None:
    def afresh() -> None:
        shutil.rmtree(subject.folder, ignore_errors=True)
        (build_scenario if subject.is_scenario else build_case)(subject)

    digest = hashlib.sha256(os.fsencode(interpreter(subject.python)))
    for path in [*sorted(subject.source.rglob("*")), *(subject.case.sources if subject.case else ())]:
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.name.encode() + path.read_bytes())
    make(subject.folder / ".made", digest.hexdigest(), afresh)


def stress_command(release: str | None) -> Path:
    """That of this checkout, or of an earlier release from its history."""
    if not release:
        return ROOT / "stress"
    folder = BUILD / "releases" / release

    def unpack() -> None:
        folder.mkdir(parents=True, exist_ok=True)
        call("git", "archive", "--output", folder / "source.tar", release)
        shutil.unpack_archive(folder / "source.tar", folder)

    make(folder / ".made", release, unpack)
    return folder / "stress"


@functools.lru_cache(maxsize=None)
def warm_up(subject: Subject, release: str | None = None) -> None:
    """One unstressed run, in which gilstress builds the scenario and the caches fill."""
    options = ["--runs", 1, "--jobs", 1, "--expect", "any", "--out", STRESS_OUT]
    call(stress_command(release), *options, *stress_target(subject))

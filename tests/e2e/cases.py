"""Reads tests/cases for the tests, ci/nightly and ci/bench. Its README describes the fields."""

from __future__ import annotations

import fcntl
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .settings import CASES, CHECKOUT, PROGRAMS

MANIFESTS: dict[str, Any] = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(CASES.glob("*/case.json"))
}
ATHERIS = "atheris==3.0.0"
COMPILERS = {".c": ["cc", "-O2"], ".cpp": ["c++", "-std=c++17", "-O1", "-fvisibility=hidden"]}


@dataclass(frozen=True)
class Version:
    """A case as it is written, or its corrected twin."""

    script: Path
    python: str  # a name that interpreters.find() knows
    requires: tuple[str, ...]
    sources: tuple[Path, ...]  # of the modules that are built beside the script
    flags: tuple[str, ...]

    def build_commands(self, python: str, folder: Path) -> list[list[str]]:
        """The commands that build its modules into the folder."""
        query = [python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"]
        headers = subprocess.check_output(query, text=True).strip() if self.sources else ""
        flags = ["-g", "-shared", "-fPIC", f"-I{headers}", *self.flags]
        return [
            [*COMPILERS[source.suffix], *flags, str(source), "-o", str(folder / f"{source.stem}.so")]
            for source in self.sources
        ]

    @property
    def needs_pybind11(self) -> bool:
        return any(source.suffix == ".cpp" for source in self.sources)


def version_of(name: str, fixed: bool = False) -> Version:
    case = MANIFESTS[name]
    changes = {key: case.get(f"fixed_{key}") for key in ("python", "requires", "flags") if fixed}
    fields = {**case, **{key: value for key, value in changes.items() if value}}
    shared = [PROGRAMS / "native" / case["extension"]] if "extension" in case else []
    return Version(
        CASES / name / ("fixed.py" if fixed and not any(changes.values()) else "natural.py"),
        fields["python"],
        tuple(fields.get("requires", ())),
        (*sorted((CASES / name).glob("*.cpp")), *shared),
        tuple(fields.get("flags", "").split()),
    )


def with_packages(python: str, name: str, requires: tuple[str, ...]) -> str:
    """An interpreter that has only these packages from PyPI. `name` is that of `python`.

    Its environment is made once, under build/environments. Raises CalledProcessError if that fails.
    """
    if not requires:
        return python
    folder = CHECKOUT / "build/environments" / re.sub(r"[^\w.]+", "-", " ".join([name, *requires]))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.made", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.seek(0)
        if record.read() != python or not folder.exists():
            record.truncate(0)
            subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
            install = [
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--only-binary=:all:",
            ]
            subprocess.run([folder / "bin/python", *install, *requires], check=True)
            record.write(python)
    return str(folder / "bin/python")

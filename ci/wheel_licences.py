"""Adds to an unpacked, repaired wheel the terms of the libraries in it, as Debian's packages state them.

Usage: wheel_licences.py FOLDER STATIC_LIBRARY...
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

COMMON = Path("/usr/share/common-licenses")


def query(*arguments: str) -> str:
    return subprocess.check_output(["dpkg-query", *arguments], text=True)


def packages_with(patterns: list[str]) -> list[str]:
    return sorted({line.partition(":")[0] for line in query("--search", *patterns).splitlines()})


def original_of(bundled: Path) -> str:
    """auditwheel adds a hash to a library's name."""
    return f"*/*-linux-gnu/{re.split('[-.]', bundled.name)[0]}.so.*"


def main(wheel: Path, static: list[str]) -> None:
    folder = next(wheel.glob("*.dist-info")) / "licenses/third-party"
    folder.mkdir()
    bundled = [original_of(library) for library in wheel.glob("gilstress.libs/*")]
    sources = ""
    for package in packages_with(bundled + [os.path.realpath(library) for library in static]):
        terms = Path("/usr/share/doc", package, "copyright").read_text(encoding="utf-8")
        (folder / f"{package}.copyright").write_text(terms, encoding="utf-8")
        for name in re.findall(rf"{COMMON}/([\w.-]*\w)", terms):
            if (COMMON / name).exists():
                shutil.copy(COMMON / name, folder)
        sources += query("--show", "--showformat=${Package}: ${source:Package} ${source:Version}\n", package)
    (folder / "SOURCES").write_text(sources)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

"""Checks that the includes under harness/ point one way. docs/contributing.md has the same arrows."""

from __future__ import annotations

import re
import sys
from pathlib import Path

# Each folder, with the folders just below it. It may include those, and whatever they may. A folder must
# stand after all that it names, so this table cannot hold a circle. One that is not listed counts as its
# parent.
BELOW = {
    "protocol": [],
    "include": [],
    "host": ["include"],
    "runtime/base": ["protocol"],
    "runtime/sched": ["runtime/base"],
    "runtime/intercept": ["runtime/sched"],
    "runtime/observe": ["runtime/intercept"],
    "runtime/cpython": ["runtime/intercept", "runtime/observe"],
    "runtime/detect": ["runtime/cpython"],
    "runtime/snapshot": ["runtime/detect"],
    "runtime/start": ["runtime/snapshot"],
    "common": [],
    "findings": ["common", "protocol"],
    "report": ["findings"],
    "analysis/hints": ["findings"],
    "analysis/conflicts": ["findings"],
    "analysis/files": ["findings"],
    "analysis/story": ["analysis/hints", "analysis/files", "analysis/conflicts"],
    "analysis/failures": ["analysis/story"],
    "analysis/timeline": ["analysis/story"],
    "analysis/linkage": ["analysis/hints"],
    "analysis/uses": ["analysis/story"],
    "analysis": ["analysis/uses", "analysis/failures", "analysis/timeline", "analysis/linkage"],
    "target": ["common", "protocol"],
    "workers": ["target"],
    "verdict": ["workers", "analysis"],
    "search": ["verdict"],
    "imports": ["search"],
    "audit": ["search", "report"],
    "cli": ["audit", "imports"],
}
INCLUDE = re.compile(r'^#include "(.+/.+)"', re.MULTILINE)


def allowed_folders() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    for folder, below in BELOW.items():
        allowed[folder] = {folder}.union(*(allowed[name] for name in below))
    return allowed


def folder_of(path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in BELOW), None)


def complaints(harness: Path) -> list[str]:
    allowed = allowed_folders()
    found = []
    for source in sorted(harness.rglob("*.[ch]")):
        name = source.relative_to(harness)
        folder = folder_of(name)
        if folder is None:
            found.append(f"{name}: its folder is not in the table of {Path(__file__).name}")
            continue
        for header in INCLUDE.findall(source.read_text(encoding="utf-8")):
            if folder_of(Path(header)) not in allowed[folder]:
                found.append(f"{name}: {folder}/ may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]))) or None)

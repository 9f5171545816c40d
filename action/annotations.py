"""Marks a failure's lines in the repository: both sides of a race, a deadlock's waits, or where it failed."""

from __future__ import annotations

import filecmp
import itertools
import os
from pathlib import Path
from typing import Any, Iterator

import runner

VERBS = {"read": "reads", "write": "writes", "free": "frees"}


def common_ending(a: Path, b: Path) -> int:
    pairs = zip(reversed(a.parts), reversed(b.parts))
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


class Repository:
    """The sources in the workspace, without hidden folders and environments."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.by_name: dict[str, list[Path]] = {}
        for folder, below, names in os.walk(self.root):
            below[:] = [name for name in below if name[0] != "." and name != "site-packages"]
            for name in names:
                self.by_name.setdefault(name, []).append(Path(folder, name).relative_to(self.root))

    def source_of(self, file: Path) -> Path | None:
        """A frame may name an installed copy of a source, or its place in a build folder that is gone."""
        candidates = self.by_name.get(file.name, [])
        if file.is_file():
            itself = [each for each in candidates if self.root / each == file.resolve()]
            copies = [each for each in candidates if self.is_copy(each, file)]
            # setuptools leaves one more copy, in build/lib.
            return min(
                itself or copies, key=lambda each: (-common_ending(each, file), len(each.parts)), default=None
            )
        named = [part for part in file.parts if part != ".."]
        fitting = [each for each in candidates if common_ending(each, file) in (len(each.parts), len(named))]
        return fitting[0] if len(fitting) == 1 else None

    def is_copy(self, source: Path, file: Path) -> bool:
        return (self.root / source).is_file() and filecmp.cmp(self.root / source, file, shallow=False)

    def place_of(self, stacks: dict[str, Any]) -> dict[str, object]:
        """The innermost line that is in the repository; empty if there is none."""
        native = itertools.takewhile(
            lambda frame: "_PyEval_EvalFrame" not in (frame["function"] or ""), stacks["native"]
        )
        for frame in [*native, *stacks["python"]]:
            source = (
                frame["own"] and frame["file"] and frame["line"] > 0 and self.source_of(Path(frame["file"]))
            )
            if source:
                return {"file": source, "line": frame["line"]}
        return {}


def sides(failure: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """The stacks that matter, each with what its thread did there."""
    if failure["conflicts"]:
        conflict = failure["conflicts"][0]
        doubt = "" if conflict["verified"] else " No experiment has verified this race."
        for one, other in itertools.permutations(conflict["accesses"]):
            yield (
                one,
                (
                    f"{one['thread']} {VERBS[one['access']]} {conflict['what']} here, and"
                    f" {other['thread']} {VERBS[other['access']]} it at {other['where']}.{doubt}"
                ),
            )
    elif failure["cycle"]:
        waits = {wait["thread"]: wait["waits_for"] for wait in failure["cycle"]}
        for thread in failure["threads"]:
            if thread["name"] in waits:
                yield thread, f"{thread['name']} waits here for {waits[thread['name']]}."
    else:
        for thread in failure["threads"][:1]:
            yield thread, f"{thread['name']} ({thread['state']}) is here."


def counted_failures(target: dict[str, Any]) -> list[dict[str, Any]]:
    return [failure for failure in target["failures"] if not failure["ignored"]]


def annotate(result: dict[str, Any], workspace: Path) -> bool:
    """Returns whether there was anything to mark."""
    failures = [
        each
        for target in result["targets"]
        if target["expect"] == "clean"
        for each in counted_failures(target)
    ]
    if not failures:
        return False
    repository = Repository(workspace)
    for failure in failures:
        title = (failure["race"] or {}).get("summary") or failure["headline"]
        rest = [failure["summary"], failure["cause"], f"Id {failure['fingerprint']}"]
        marks = [(repository.place_of(stacks), remark) for stacks, remark in sides(failure)]
        for place, remark in [mark for mark in marks if mark[0]] or [({}, "")]:
            runner.error("\n".join(filter(None, [remark, *rest])), title=title, **place)
    return True

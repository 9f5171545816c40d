"""What the two pytests tell each other.

The outer one asks with a command line. Replay files store it, so its words must keep their meaning.
The inner one answers with a run that passes or fails, or else with a refusal that starts with one of the
prefixes below, which `gilstress replay` shows to people too.
"""

from __future__ import annotations

import argparse
from typing import NamedTuple

import pytest

MODULE = "gilstress.pytest_plugin"
MOST_THREADS = 1024
ALL_FIXTURES = "all"
BODY_COUNT = 2**40  # In a series' run, the main thread's counts of events go on from this at the test's body.

SKIPPED = "the test is skipped: "
XFAILED = "the test fails as expected: "
NOT_COLLECTED = "a new pytest does not collect "
EARLIER = "the snapshot must come before fixture "  # NAME, which REASON


class Request(NamedTuple):
    file: str
    test: str
    threads: int = 1
    snapshot_before: str = ""
    import_from_cwd: bool = False  # as `python -m pytest` does, and `pytest` does not
    pytest_arguments: tuple[str, ...] = ()
    after_earlier: bool = False  # The earlier tests of its file run first.
    series: str = ""  # the folder in which a series is told its files and its next test

    def words(self) -> list[str]:
        words = [f"--file={self.file}", f"--test={self.test}", f"--threads={self.threads}"]
        words += [f"--snapshot-before={self.snapshot_before}"] * bool(self.snapshot_before)
        words += ["--import-from-cwd"] * self.import_from_cwd
        words += ["--after-earlier"] * self.after_earlier
        words += [f"--series={self.series}"] * bool(self.series)
        return [*words, "--", *self.pytest_arguments]


def parse(words: list[str]) -> Request:
    parser = argparse.ArgumentParser(MODULE, description="A part of gilstress's pytest plugin.")
    parser.add_argument("--file", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--snapshot-before", default="")
    parser.add_argument("--import-from-cwd", action="store_true")
    parser.add_argument("--after-earlier", action="store_true")
    parser.add_argument("--series", default="")
    end = words.index("--") if "--" in words else len(words)
    return Request(**vars(parser.parse_args(words[:end])), pytest_arguments=tuple(words[end + 1 :]))


def name_in_file(item: pytest.Item) -> str:
    """Unlike a node id, this depends neither on the rootdir nor on xdist's groups."""
    names: list[str] = []
    for node in item.listchain():
        names = [] if isinstance(node, pytest.File) else [*names, node.name]
    return "::".join(names)

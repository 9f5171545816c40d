"""All that a search needs to know of a test. It is plain data, so xdist can carry it between processes."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import pytest

from .request import name_in_file
from .threads import allowed_threads


class Subject(NamedTuple):
    nodeid: str
    name: str
    file: str  # relative to the folder in which pytest was started
    test: str  # as name_in_file() gives it
    threads: int
    why_one_thread: str | None
    has_earlier: bool  # another test of its file has run before it


def subject_of(item: pytest.Item, settings: dict[str, Any], has_earlier: bool) -> Subject:
    threads, reason = allowed_threads(item, settings.get("threads", 1))
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    return Subject(item.nodeid, item.name, file, name_in_file(item), threads, reason, has_earlier)

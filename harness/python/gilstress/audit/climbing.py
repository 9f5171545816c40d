"""Finds a long list of arguments one step at a time, led by the errors that the callable raises."""

from __future__ import annotations

import re
from typing import Callable, Iterator

from .arguments import VALUES, Parameter, values_for

MOST_CALLS = 3000
LONGEST_LIST = 24
WANTS_MORE = re.compile(r"missing .*argument|Required argument|takes (exactly|at least)|expected .*arguments")
# The part of a message that only repeats what was given.
ECHO = re.compile(r"\b(not|got) .*|'[\w.]+' object|0x\w+")


def neighbours(
    arguments: tuple[str, ...], error: str, names: dict[int, str], instances: dict[str, str]
) -> Iterator[tuple[str, ...]]:
    """With one more argument if the error asks for that, and otherwise with all or one changed."""
    places = range(len(arguments))
    if WANTS_MORE.search(error):
        named = re.search(r"'(\w+)'", error)
        names.setdefault(len(arguments), named[1] if named else "")
        places = range(len(arguments), min(len(arguments) + 1, LONGEST_LIST))
    else:
        # Several wrong arguments often give the same error, so that no single change shows progress.
        yield from ((value,) * len(arguments) for value in VALUES)
    for place in places:
        for value in values_for(Parameter(names[place], names[place], True), instances):
            yield (*arguments[:place], value, *arguments[place + 1 :])


def climb(call: Callable[[tuple[str, ...]], object], instances: dict[str, str]) -> tuple[str, ...] | None:
    """A list that gives a new error has got past an old one, so the search goes on from the latest such."""
    pending: list[Iterator[tuple[str, ...]]] = [iter([()])]
    seen: set[str] = set()
    names: dict[int, str] = {}
    for _ in range(MOST_CALLS):
        arguments = next(pending[-1], None)
        if arguments is None:
            pending.pop()
            if not pending:
                break
            continue
        try:
            call(arguments)
            return arguments
        except Exception as raised:
            error = str(raised)
        if ECHO.sub("", error) not in seen:
            seen.add(ECHO.sub("", error))
            pending.append(neighbours(arguments, error, names, instances))
    return None

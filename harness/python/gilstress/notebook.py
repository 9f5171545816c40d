"""The code cells of a Jupyter notebook, and the builtin that they expect."""

from __future__ import annotations

import json
import linecache
import os

from .runner import WRONG_INPUT, refuse


class DisplayHandle:
    """What display() returns when it is given a display_id."""

    def __init__(self, display_id: object) -> None:
        self.display_id = display_id

    def update(self, *objects: object, **options: object) -> None:
        display(*objects)

    display = update


def display(*objects: object, display_id: object = None, **options: object) -> DisplayHandle | None:
    """Jupyter has this as a builtin. Ours prints each object as text, and passes over the other options."""
    for each in objects:
        print(repr(each))
    return DisplayHandle(display_id) if display_id else None


def check_for_magic(label: str, source: str) -> None:
    """A line may begin with % or ! inside a string or brackets, so only one that Python rejects counts."""
    try:
        compile(source, label, "exec", dont_inherit=True)
    except SyntaxError as error:
        lines = source.splitlines()
        line = lines[min(error.lineno or 1, len(lines)) - 1].strip()
        if (
            line.partition("= ")[2].startswith(("%", "!"))
            or line.startswith(("%", "!", "?"))
            or line.endswith("?")
        ):
            refuse(
                WRONG_INPUT,
                f"{label} has the IPython magic `{line}`; only plain Python can be run, so remove it",
            )


def read_cells(path: str) -> list[tuple[str, bytes]]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            cells = json.load(file)["cells"]
        sources = ["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        refuse(WRONG_INPUT, f"{path} is not a notebook of format 4: {type(error).__name__}: {error}")
    code = [
        (f"{os.path.abspath(path)}[cell {n}]", source)
        for n, source in enumerate(sources, 1)
        if source.strip()
    ]
    if not code:
        refuse(WRONG_INPUT, f"{path} has no code")
    for label, source in code:
        check_for_magic(label, source)
        linecache.cache[label] = (len(source), None, source.splitlines(True), label)
    return [(label, source.encode(errors="replace")) for label, source in code]

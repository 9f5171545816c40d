"""The job summary. It is HTML, inside which GitHub reads no Markdown, and a program's text is always code."""

from __future__ import annotations

import html
import os
import shlex
from pathlib import Path
from typing import Any, Iterator

from annotations import counted_failures
from search import Search

LONGEST_TEXT = 8000  # characters
LARGEST_SUMMARY = 900_000  # bytes; GitHub drops one of more than 1 MiB


def marked_up(text: str, tag: str = "code") -> str:
    """An empty line would end the HTML, so line breaks are written as entities."""
    text = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + " ..."
    return f"<{tag}>{'&#10;'.join(map(html.escape, text.splitlines()))}</{tag}>"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def label(target: dict[str, Any]) -> str:
    return marked_up("/".join(filter(None, [target["name"], target["variant"]])))


def headline(result: dict[str, Any], status: int) -> str:
    failures = sum(len(counted_failures(target)) for target in result["targets"])
    runs = counted(sum(target["runs"] for target in result["targets"]), "run")
    if failures:
        return f"{counted(failures, 'failure')} in {runs}{'' if status else ', as expected'}"
    if status:
        return f"exit status {status} after {runs}; see the log"
    return f"clean after {runs}" if result["targets"] else "nothing was searched"


def failure_section(search: Search, target: dict[str, Any], failure: dict[str, Any]) -> str:
    lines = [failure["summary"], "", failure["explanation"].rstrip()]
    ending = [f"Id      {failure['fingerprint']}"]
    if failure["replay"]:
        path = Path(failure["replay"]).resolve()
        if search.out.resolve() in path.parents:
            path = search.name / path.relative_to(search.out.resolve())
        doubt = "" if failure["confirmed"] else "   # not confirmed by a new process"
        ending.append(f"Replay  gilstress replay --here {shlex.quote(str(path))}{doubt}")
    texts = "".join(marked_up("\n".join(each), "pre") for each in (lines, ending))
    return f"<h3>{label(target)} failed</h3>{texts}"


def row(target: dict[str, Any]) -> str:
    remarks = [f"Not tested: {target['skipped']}"] if target["skipped"] else []
    remarks += [f"Ignored: {failure['fingerprint']}" for failure in target["failures"] if failure["ignored"]]
    remarks += [f"Warning: {warning['summary']}" for warning in target["warnings"]]
    remarks += [note["summary"] for note in target["notes"]]
    numbers = [target["runs"], target["schedules"], len(counted_failures(target))]
    cells = [label(target), *(f"{number:,}" for number in numbers), "<br>".join(map(marked_up, remarks))]
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def parts(search: Search, result: dict[str, Any], status: int) -> Iterator[str]:
    """The most important come first."""
    targets = result["targets"]
    yield f"<h2>gilstress, shard {search.shard}: {headline(result, status)}</h2>"
    yield f"<p>{marked_up(shlex.join(search.words))}</p>"
    if result.get("interrupted"):
        yield "<p>The search was interrupted. These are its results so far.</p>"
    if any(counted_failures(target) for target in targets):
        download = f"gh run download {os.environ['GITHUB_RUN_ID']} --name {search.name} --dir {search.name}"
        yield f"<p>The replays and their timelines are in this run's artifact: {marked_up(download)}</p>"
    for target in targets:
        yield from (failure_section(search, target, failure) for failure in counted_failures(target))
    for group in result.get("unsearched", []):
        yield f"<p>{counted(len(group['tests']), 'test')} not searched: {marked_up(group['reason'])}</p>"
    if targets:
        columns = "".join(f"<th>{name}</th>" for name in ("Target", "Runs", "Schedules", "Failures", "Notes"))
        yield f"<details><summary>{counted(len(targets), 'target')}</summary><table><tr>{columns}</tr>"
        yield from map(row, targets)
        yield "</table></details>"


def render(search: Search, result: dict[str, Any], status: int) -> str:
    lines, size = [], 0
    for part in parts(search, result, status):
        size += len(part.encode(errors="replace")) + 1
        if size > LARGEST_SUMMARY:
            lines.append("</table></details><p>The rest is in the artifact's result.json.</p>")
            break
        lines.append(part)
    return "\n".join(lines) + "\n"

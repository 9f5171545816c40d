"""The figures as Markdown."""

from __future__ import annotations

import statistics
from typing import Iterator

from .contenders import OURS, is_ours
from .figures import LOSS_SECONDS, Figures
from .programs import HALVES


def table(heads: list[str], rows: list[list[str]]) -> str:
    rule = "|---" * len(heads) + "|"
    lines = ["| " + " | ".join(row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], rule, *lines[1:]])


def seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def cell_text(figures: Figures, program: str, contender: str) -> str:
    cell = figures.cells.get((program, contender))
    if not cell:
        return "n/a" if (program, contender) in figures.results.cannot_express else ""
    if figures.results.false_alarms.get((program, contender)):
        return "false alarm"
    if not cell.finds:
        return "miss"
    count = f" ({len(cell.finds)} of {len(cell.times)})" if len(cell.finds) < len(cell.times) else ""
    return f"{cell.median:.2f} / {max(cell.times):.2f}{count}"


def groups(figures: Figures) -> dict[str, list[str]]:
    halves = figures.results.halves
    parts = {half: [name for name in figures.programs if halves[name] == half] for half in HALVES}
    return {name: programs for name, programs in {**parts, "all": figures.programs}.items() if programs}


def times(figures: Figures, contenders: list[str]) -> str:
    rows = [
        [program, half, *(cell_text(figures, program, name) for name in contenders)]
        for half in HALVES
        for program in groups(figures).get(half, [])
    ]
    for group, programs in groups(figures).items():
        rows.append(
            ["Geometric mean", group, *(seconds(figures.mean(name, programs)) for name in contenders)]
        )
    return table(["Program", "Half", *contenders], rows)


def ratios(figures: Figures) -> Iterator[str]:
    def text(ratio: tuple[float, int] | None) -> str:
        return f"{ratio[0]:.1f} ({ratio[1]})" if ratio else ""

    parts = groups(figures)
    columns = {
        f"{group}, {'expressed' if only else 'every program'}": {
            peer: figures.ratio(figures.medians(peer, programs, only)) for peer in figures.peers
        }
        for group, programs in parts.items()
        for only in (True, False)
    }
    rows = [[peer, *(text(column[peer]) for column in columns.values())] for peer in figures.peers]
    quickest = [text(figures.ratio(figures.quickest_peer(programs))) for programs in parts.values()]
    rows.append(["The quickest for each program", *(cell for ratio in quickest for cell in ("", ratio))])
    yield f"Each peer's geometric mean divided by that of {OURS}, and the number of programs in it:"
    yield table(["Peer", *columns], rows)
    for head, scope in ("all, expressed", "the programs that it can express"), ("all, every program", "all"):
        known = [(ratio[0], peer) for peer, ratio in columns[head].items() if ratio]
        if known:
            yield "The ratio to the best peer on {}: {:.1f}, to {}.".format(scope, *min(known))


def losses(figures: Figures) -> Iterator[str]:
    def entry(program: str, contender: str) -> str:
        return f"{contender} {figures.cells[program, contender].median:.2f}"

    rows = [
        [program, entry(program, OURS), ", ".join(entry(program, name) for name in faster)]
        for program, faster in figures.losses().items()
    ]
    yield f"Programs on which {OURS} is both twice and {LOSS_SECONDS} s slower than another contender:"
    yield table(["Program", "Median", "Faster"], rows) if rows else "None."


def reasons(title: str, given: dict[tuple[str, str], str]) -> Iterator[str]:
    """One row for all the programs that have the same reason and the same contenders."""
    contenders: dict[tuple[str, str], list[str]] = {}
    for (program, contender), reason in given.items():
        if reason:
            contenders.setdefault((program, reason), []).append(contender)
    programs: dict[tuple[str, str], list[str]] = {}
    for (program, reason), names in contenders.items():
        programs.setdefault((", ".join(names), reason), []).append(program)
    if programs:
        rows = [[names, ", ".join(listed), reason] for (names, reason), listed in sorted(programs.items())]
        yield table([title, "Programs", "Why"], rows)


def sections(figures: Figures) -> Iterator[str]:
    results = figures.results
    counts = [len(cell.times) for cell in figures.cells.values()]
    commits = {row.get("commit") for key in figures.cells for row in results.trials[key].values()}
    yield (
        f"{results.header['hardware']}. Jobs: {results.header['jobs']}. Budget: {figures.budget:g} s. "
        f"Trials: {sum(counts)}, from {min(counts)} to {max(counts)} a cell. "
        f"Commits: {', '.join(sorted(filter(None, commits))) or 'unknown'}."
    )
    yield "Seconds to the first failure: median / worst. A miss and n/a count as the budget."
    mixed = [OURS] if OURS in figures.contenders else []
    alone = [name for name in figures.contenders if is_ours(name) and name != OURS]
    if figures.peers or not alone:
        yield times(figures, mixed + figures.peers)
    if alone:
        yield times(figures, mixed + alone)
    if mixed and figures.peers:
        yield from ratios(figures)
    if mixed:
        yield from losses(figures)
    if mixed and figures.settling():
        middle, most = statistics.median(figures.settling()), max(figures.settling())
        yield f"Confirming and shrinking add {middle:.2f} s to the median failure, and at most {most:.2f} s."
    yield from reasons("Cannot express", results.cannot_express)
    yield from reasons("False alarm", results.false_alarms)
    yield from reasons("Not run", results.unavailable)


def markdown(figures: Figures) -> str:
    return "\n\n".join(sections(figures)) + "\n"

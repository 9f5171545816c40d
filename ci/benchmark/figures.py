"""The arithmetic: from trials to medians, geometric means, ratios and losses."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Iterable

from .contenders import OURS, is_ours
from .results import Results

LOSS_FACTOR, LOSS_SECONDS = 2, 0.5


@dataclass
class Cell:
    times: list[float]  # one a trial; a miss counts as the budget
    finds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.times)


class Figures:
    """A pairing that could not be run here, or has not been yet, has no cell and is in no mean."""

    def __init__(self, results: Results, programs: list[str], contenders: list[str]) -> None:
        self.results, self.budget = results, float(results.header["budget"])
        self.cells: dict[tuple[str, str], Cell] = {}
        for key, trials in results.trials.items():
            if trials and key[0] in programs and key[1] in contenders and key not in results.cannot_express:
                alarmed = results.false_alarms.get(key)
                finds = [row["seconds"] for row in trials.values() if row["seconds"] and not alarmed]
                self.cells[key] = Cell(finds + [self.budget] * (len(trials) - len(finds)), finds)
        self.programs = [name for name in programs if any(name == key[0] for key in self.cells)]
        known = {key[1] for key in [*self.cells, *results.cannot_express] if key[0] in self.programs}
        self.contenders = [name for name in contenders if name in known]
        self.peers = [name for name in self.contenders if not is_ours(name)]

    def medians(self, contender: str, programs: Iterable[str], expressed_only: bool) -> dict[str, float]:
        """Otherwise a program that it cannot express counts as a miss."""
        found = {}
        for program in programs:
            if (program, contender) in self.cells:
                found[program] = self.cells[program, contender].median
            elif (program, contender) in self.results.cannot_express and not expressed_only:
                found[program] = self.budget
        return found

    def mean(self, contender: str, programs: list[str]) -> float | None:
        medians = self.medians(contender, programs, expressed_only=False)
        return statistics.geometric_mean(medians.values()) if medians else None

    def ratio(self, theirs: dict[str, float]) -> tuple[float, int] | None:
        """Their geometric mean over ours, on the programs that both have; and how many those are."""
        ours = self.medians(OURS, theirs, expressed_only=True)
        ratios = [theirs[program] / median for program, median in ours.items()]
        return (statistics.geometric_mean(ratios), len(ratios)) if ratios else None

    def quickest_peer(self, programs: list[str]) -> dict[str, float]:
        """As if one knew beforehand which peer suits each program."""
        tables = [self.medians(peer, programs, expressed_only=False) for peer in self.peers]
        times = {program: [table[program] for table in tables if program in table] for program in programs}
        return {program: min(medians) for program, medians in times.items() if medians}

    def losses(self) -> dict[str, list[str]]:
        """For each program, the contenders that are both twice as fast as we are and half a second faster."""
        lost: dict[str, list[str]] = {}
        for program, ours in self.medians(OURS, self.programs, expressed_only=True).items():
            for contender in self.contenders:
                cell = self.cells.get((program, contender))
                if cell and ours >= LOSS_FACTOR * cell.median and ours >= cell.median + LOSS_SECONDS:
                    lost.setdefault(program, []).append(contender)
        return lost

    def settling(self) -> list[float]:
        """What confirming and shrinking added to each of our finds."""
        rows = [row for program in self.programs for row in self.results.trials[program, OURS].values()]
        return [row["wall"] - row["seconds"] for row in rows if row["seconds"]]

    def curve(self, contender: str) -> list[tuple[float, float]]:
        """Steps of (seconds, bugs found by then), averaged over the trials."""
        cells = [cell for key, cell in self.cells.items() if key[1] == contender]
        steps, total = [], 0.0
        for seconds, share in sorted((find, 1 / len(cell.times)) for cell in cells for find in cell.finds):
            total += share
            steps.append((seconds, total))
        return steps

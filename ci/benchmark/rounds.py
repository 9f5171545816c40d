"""Makes the trials that the results file lacks, in an order that can be cut short at any point."""

from __future__ import annotations

import argparse
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

from .contenders import Contender
from .prepare import Unavailable, Unsupported
from .processes import output_of
from .programs import ROOT, Program
from .results import Results
from .trials import Ours, Peer, pair
from .watch import cores


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{model[1] if model else platform.machine()}, {cores()} cores, {memory:.0f} GiB, Linux {kernel}"


class Rounds:
    def __init__(self, options: argparse.Namespace, results: Results) -> None:
        self.options, self.results = options, results
        self.pairings: list[Ours | Peer] = []
        self.skips: list[tuple[Program, Contender, dict[str, str]]] = []
        status, commit = output_of(["git", "describe", "--always", "--dirty"], ROOT, {})
        self.commit = None if status else commit.strip()

    def prepare(self, programs: list[Program], contenders: list[Contender]) -> None:
        for program in programs:
            for contender in contenders:
                reason = contender.cannot_express(program.name)
                try:
                    if not reason:
                        self.pairings.append(pair(program, contender, self.options.budget, self.options.jobs))
                except Unsupported as error:
                    reason = str(error)
                except Unavailable as error:
                    print(f"bench: skipping {contender.name} on {program.name}: {error}", file=sys.stderr)
                    self.skips.append((program, contender, {"unavailable": str(error)}))
                if reason:
                    self.skips.append((program, contender, {"cannot_express": reason}))

    def record(self, program: Program, contender: Contender, **fields: Any) -> None:
        self.results.add(program=program.name, half=program.half, contender=contender.name, **fields)

    def remaining(self) -> list[tuple[Ours | Peer, int]]:
        """All first trials come first. A contender with more trials has them spread among the others'."""
        work = []
        for pairing in self.pairings:
            made = self.results.trials[pairing.program.name, pairing.contender.name]
            count = self.options.trials or pairing.contender.trials
            due = [number for number in range(1, count + 1) if self.options.again or number not in made]
            work += [((number - 1) / count, pairing, number) for number in due]
        return [(pairing, number) for _, pairing, number in sorted(work, key=lambda item: item[0])]

    def keep_output(self, peer: Peer, label: str) -> None:
        if peer.last_output:
            folder = self.results.path.parent / "logs"
            folder.mkdir(exist_ok=True)
            name = f"{peer.program.name.replace('/', '.')}.{peer.contender.name}.{label}.txt"
            (folder / name).write_text(peer.last_output)

    def make(self, pairing: Ours | Peer, number: int, checked: set[tuple[str, str]]) -> str:
        program, contender = pairing.program, pairing.contender
        try:
            row = pairing.trial(number)
        except Unavailable as error:
            self.record(program, contender, unavailable=str(error))
            return str(error)
        key, found = (program.name, contender.name), row["seconds"]
        # The twin comes first in the file, so that an interruption leaves no find unchecked.
        if isinstance(pairing, Peer) and found:
            self.keep_output(pairing, str(number))
            if key not in checked:
                self.record(program, contender, false_alarm=pairing.false_alarm(number, found))
                self.keep_output(pairing, "twin")
                checked.add(key)
        self.record(program, contender, trial=number, commit=self.commit, **row)
        outcome = f"{found:.2f} s, {row['failure']}" if found else "miss"
        return f"{outcome}, {row['runs']} runs" + ", false alarm" * bool(self.results.false_alarms.get(key))

    def run(self) -> None:
        for program, contender, why in self.skips:
            key = program.name, contender.name
            if (
                self.results.cannot_express.get(key) or self.results.unavailable.get(key)
            ) not in why.values():
                self.record(program, contender, **why)
        checked = set() if self.options.again else set(self.results.false_alarms)
        work = self.remaining()
        for index, (pairing, number) in enumerate(work, 1):
            label = f"[{index}/{len(work)}] {pairing.program.name}, {pairing.contender.name}, trial {number}"
            print(f"{label}: {self.make(pairing, number, checked)}", file=sys.stderr)

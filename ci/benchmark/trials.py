"""One trial of one contender on one program."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from .contenders import Contender
from .prepare import STRESS_OUT, Unavailable, build, python_for, stress_command, stress_target, warm_up
from .processes import output_of
from .programs import BUILD, HERE, Program, Subject
from .watch import CONFIRMATION, TWIN_CONFIRMATION, Launch, Verdict, Watch

GRACE = 180  # seconds past the budget, for confirming and shrinking
SHORTEST_TWIN_CHECK = 1.0
FIRST_RUN_PATIENCE = 1.5  # a peer whose first run takes longer gets no limit on it
SEEDS_A_TRIAL = 1000  # so that no two copies share a seed


class Pairing:
    """Making one does all its set-up, and raises Unavailable or Unsupported."""

    def __init__(self, program: Program, contender: Contender, budget: float, jobs: int) -> None:
        self.program, self.contender, self.budget, self.jobs = program, contender, budget, jobs


class Ours(Pairing):
    def __init__(self, program: Program, contender: Contender, budget: float, jobs: int) -> None:
        super().__init__(program, contender, budget, jobs)
        if not program.buggy.is_scenario:
            build(program.buggy)
        warm_up(program.buggy, contender.release)

    def trial(self, number: int) -> dict[str, Any]:
        result = STRESS_OUT / "result.json"
        result.unlink(missing_ok=True)
        options = ["--seed", number, "--time", self.budget, "--jobs", self.jobs, "--expect", "clean"]
        options += ["--out", STRESS_OUT, "--json", result]
        options += ["--strategy", self.contender.strategy] if self.contender.strategy else []
        options += ["--mode", self.contender.mode] if self.contender.mode else []
        command = [stress_command(self.contender.release), *options, *stress_target(self.program.buggy)]
        start = time.monotonic()
        status, output = output_of(command, BUILD, {}, self.budget + GRACE)
        wall = time.monotonic() - start
        if status not in (0, 1):
            raise Unavailable(f"./stress exited with {status}: {output.strip()}")
        (target,) = json.loads(result.read_text())["targets"]
        row = {"seconds": None, "runs": target["runs"], "wall": wall}
        if target["failures"]:
            first = min(target["failures"], key=lambda failure: failure["first_seconds"])
            # All the time that the target does not account for is charged as start-up.
            seconds = first["first_seconds"] + wall - target["seconds"]
            if seconds <= self.budget:
                row.update(seconds=seconds, runs=first["first_run"], failure=first["kind"])
        return row


class Peer(Pairing):
    def __init__(self, program: Program, contender: Contender, budget: float, jobs: int) -> None:
        super().__init__(program, contender, budget, jobs)
        subjects = program.buggy, program.twin
        self.pythons = {subject: python_for(subject, contender.package) for subject in subjects}
        for subject in subjects:
            build(subject)
        self.usual_first: float | None = None
        self.last_output = ""

    def launch(self, subject: Subject, trial: int) -> Launch:
        contender, python = self.contender, self.pythons[subject]

        def command(copy: int, counter: Path) -> list[str]:
            if contender.restarts and not contender.strategy and not subject.is_scenario:
                return [*python, str(subject.folder / subject.entry)]
            driver = HERE / "inside" / f"{contender.driver}.py"
            seed = trial * SEEDS_A_TRIAL + copy
            words = subject.name, subject.source, subject.folder, subject.entry, counter, seed
            return [*python, str(driver), *map(str, words), contender.strategy or ""]

        variables: dict[str, object] = {"POCL_CACHE_DIR": STRESS_OUT / "cache/pocl"}
        if contender.debug_malloc:
            variables["PYTHONMALLOC"] = "debug"
        confirmation = CONFIRMATION if subject is self.program.buggy else TWIN_CONFIRMATION
        return Launch(command, variables, contender.restarts, confirmation)

    def search(self, subject: Subject, trial: int, seconds: float) -> Verdict:
        if self.usual_first is None:
            twin = Watch(self.launch(self.program.twin, 0), self.jobs)
            self.usual_first = twin.time_first_run(FIRST_RUN_PATIENCE)
        verdict = Watch(self.launch(subject, trial), self.jobs, self.usual_first).search(seconds)
        self.last_output = verdict.output
        return verdict

    def trial(self, number: int) -> dict[str, Any]:
        verdict = self.search(self.program.buggy, number, self.budget)
        found = {"failure": verdict.failure} if verdict.failure else {}
        return {"seconds": verdict.seconds, "runs": verdict.runs, **found}

    def false_alarm(self, number: int, found_after: float) -> str:
        """How the twin fails in twice the time that the bug took; empty if it does not."""
        seconds = min(max(2 * found_after, SHORTEST_TWIN_CHECK), self.budget)
        return self.search(self.program.twin, number, seconds).failure


def pair(program: Program, contender: Contender, budget: float, jobs: int) -> Ours | Peer:
    return (Peer if contender.driver else Ours)(program, contender, budget, jobs)

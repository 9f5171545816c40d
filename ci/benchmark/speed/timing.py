"""Times a program under gilstress and without it, on the same interpreter and the same one core."""

from __future__ import annotations

import json
import os
import statistics
import time
from pathlib import Path
from typing import Any, Callable

from ..prepare import STRESS_OUT, call, interpreter
from ..programs import BUILD, ROOT

PROGRAMS = Path(__file__).resolve().parent / "programs"
ONE_CORE = ("taskset", "--cpu-list", max(os.sched_getaffinity(0)))
REPEATS = 3
ROTATION = 11  # runs in which each strategy has its share


def median_of(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(REPEATS))


def wall(*command: object, **variables: object) -> float:
    start = time.monotonic()
    call(*command, cwd=BUILD, **variables)
    return time.monotonic() - start


def compiled(name: str, *flags: str) -> Path:
    call("cc", "-O1", "-pthread", *flags, PROGRAMS / f"{name}.c", "-o", BUILD / name)
    return BUILD / name


def script(name: str, *arguments: object) -> list[object]:
    return [interpreter("system"), PROGRAMS / f"{name}.py", *arguments]


def target(words: list[object]) -> list[object]:
    return ["--python", *words]


def plain(words: list[object], times: int = 1) -> float:
    """Seconds for each of so many fresh processes."""
    cache = STRESS_OUT / "cache/pocl"
    return median_of(lambda: sum(wall(*ONE_CORE, *words, POCL_CACHE_DIR=cache) for _ in range(times))) / times


def plain_work(words: list[object]) -> float:
    """Seconds without the start and the end of the interpreter."""
    return plain(words) - plain(script("empty"))


def campaign(*options: object, jobs: int = 1) -> dict[str, Any]:
    """A failure or a skip is an error, since the figure would mean nothing."""
    result = STRESS_OUT / "speed.json"
    pinned = ONE_CORE if jobs == 1 else ()
    wall(*pinned, ROOT / "stress", "--jobs", jobs, "--out", STRESS_OUT, "--json", result, *options)
    return dict(json.loads(result.read_text())["targets"][0])


def seconds_a_run(*options: object, jobs: int = 1, seconds: float = 3) -> float:
    """Over a whole campaign, with its set-up. Tries in native code are off, since `runs` leaves them out."""

    def measure() -> float:
        result = campaign("--time", seconds, "--native-races=off", *options, jobs=jobs)
        return float(result["seconds"] / result["runs"])

    return median_of(measure)


def stressed_work(words: list[object]) -> float:
    """The mean seconds of a stressed run, over all strategies, without set-up or exit."""

    def seconds(runs: int) -> float:
        return float(campaign("--runs", runs, "--finalize", "never", *target(words))["seconds"])

    return median_of(lambda: seconds(1 + ROTATION) - seconds(1)) / ROTATION

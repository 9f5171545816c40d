"""The scheduler, seen through C programs with known outcomes."""

import pytest

from .programs import discover
from .settings import FULL, PROGRAMS, SEARCH_RUNS, clean_runs

LOCK_PROGRAM = PROGRAMS / "c/generated/lock_program.c"
LOCK_PROGRAM_SEEDS = range(1, 101 if FULL else 11)


@pytest.mark.parametrize("program", discover("c/*.c", "c/*.cpp"), ids=lambda program: program.name)
def test_program(stress, toolchain, program):
    program.verify(stress, "--", toolchain.program(program.path), usual_runs=clean_runs(100))


@pytest.mark.parametrize("seed", LOCK_PROGRAM_SEEDS)
def test_globally_ordered_locks_never_deadlock(stress, toolchain, seed):
    outcome = stress.search("--", toolchain.program(LOCK_PROGRAM), seed, "ordered", runs=50, seed=seed)
    outcome.assert_clean(50)
    assert outcome.target["warnings"] == []


@pytest.mark.parametrize("seed", LOCK_PROGRAM_SEEDS)
def test_one_inversion_deadlocks(stress, toolchain, seed):
    program = toolchain.program(LOCK_PROGRAM)
    outcome = stress.search("--", program, seed, "inverted", runs=SEARCH_RUNS, seed=seed)
    stress.assert_replays(outcome.assert_found("deadlock"), times=1)


def test_without_stalls_a_short_timeout_holds(stress, toolchain):
    program = toolchain.program(PROGRAMS / "c/bug_timeout_race.c")
    stress.search("--max-stall", 0, "--", program, runs=200).assert_clean(200)

"""A run that borrows the lender's memory cannot tell that from a fork, whatever the runs before it did."""

import os
import re

import pytest

from .settings import PROGRAMS

RUNS = 40
CAN_LEND = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 7)


@pytest.fixture
def borrowers(stress, toolchain, tmp_path):
    """Searches the program, checks that all runs found one state, and counts those in borrowed memory."""

    def search(way):
        program = toolchain.program(PROGRAMS / "processes/leaves_traces.c", "-pthread")
        stress.search("--jobs", "1", "--native-races=off", "--", program, way, runs=RUNS).assert_clean(RUNS)
        lines = (tmp_path / "states").read_text().splitlines()
        assert len(lines) >= RUNS
        assert len({line[1:] for line in lines}) == 1
        return sum(line.startswith("1") for line in lines)

    return search


@pytest.mark.parametrize("way", ["writes", "grows", "forks"])
def test_what_the_lender_can_restore(borrowers, way):
    assert (borrowers(way) > RUNS * 3 // 4) == CAN_LEND


@pytest.mark.parametrize("way", ["unprotects", "drops", "replaces", "moves"])
def test_a_lender_that_cannot_restore_is_replaced_ever_more_seldom(borrowers, way):
    assert (2 <= borrowers(way) <= 4) == CAN_LEND


def test_a_failure_that_needs_borrowed_memory_does_not_count(borrowers):
    assert borrowers("minds") == CAN_LEND

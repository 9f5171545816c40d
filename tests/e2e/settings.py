"""Where things are, and how hard the tests try."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PROGRAMS = CHECKOUT / "tests" / "programs"
CASES = CHECKOUT / "tests" / "cases"
READERS = CHECKOUT / "build" / "readers"  # from ci/readers

# An environment with the wheel, whose command and interpreter stand in for ./stress and the system's.
INSTALLED = os.environ.get("GILSTRESS_TEST_INSTALLED")
COMMAND = Path(INSTALLED, "bin/gilstress") if INSTALLED else CHECKOUT / "stress"

FULL = os.environ.get("GILSTRESS_TEST_FULL") == "1"

# A search stops at its first failure, so this cap costs nothing while the engine works.
SEARCH_RUNS = 5000
REPLAYS = 20 if FULL else 1

# Seconds before a stuck command is killed. It leaves room for the build on first use.
PATIENCE = 3600 if FULL else 240


def affordable(runs):
    """An emulated machine may have time for only a few runs of a correct program."""
    return min(runs, int(os.environ.get("GILSTRESS_TEST_CLEAN_RUNS", runs)))


def clean_runs(usual):
    """How many runs show that a program is clean."""
    return affordable(2000 if FULL else usual)

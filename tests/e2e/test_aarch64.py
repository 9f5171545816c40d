"""What only aarch64 has. conftest.py leaves this file out on other processors."""

import json
from pathlib import Path

import pytest

from .settings import PROGRAMS, SEARCH_RUNS

RACE = PROGRAMS / "races/wide_window.c"
RUNS = 40


def notes_on_native_races(outcome):
    return [note["summary"] for note in outcome.target["notes"] if "inside native code" in note["summary"]]


def test_chaos_mode_stands_in_for_the_search_in_native_code(stress, toolchain):
    failure = stress.search("--", toolchain.program(RACE), runs=RUNS).assert_found("crash")
    assert json.loads(Path(failure["replay"]).read_text())["world"]["processor"] == "aarch64"
    assert "statistical" in stress("replay", failure["replay"]).output


def test_a_clean_verdict_says_what_stood_in(stress, toolchain):
    outcome = stress.search("--", toolchain.program(RACE, "-DFIXED"), runs=RUNS)
    outcome.assert_clean(RUNS)
    [note] = notes_on_native_races(outcome)
    assert "not searched" in note and "more runs were in chaos mode" in note
    assert "on aarch64" in " ".join(outcome.stdout.split())


def test_turned_off_nothing_stands_in(stress, toolchain):
    outcome = stress.search("--native-races", "off", "--", toolchain.program(RACE), runs=RUNS)
    outcome.assert_clean(RUNS)
    assert notes_on_native_races(outcome) == []


@pytest.mark.parametrize(
    ("name", "kind", "function"), [("bug_abba", "deadlock", "work"), ("bug_lost_update", "crash", "main")]
)
def test_stacks_go_through_signed_return_addresses(stress, toolchain, name, kind, function):
    """A processor without pointer authentication runs the same code, and signs nothing."""
    program = toolchain.program(PROGRAMS / f"c/{name}.c", "-O0", "-mbranch-protection=standard")
    failure = stress.search("--", program, runs=SEARCH_RUNS).assert_found(kind)
    assert function in [frame["function"] for frame in failure["threads"][0]["native"]]
    stress.assert_replays(failure)

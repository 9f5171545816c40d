"""A native race's report names the memory and both accesses, and other failures name none."""

import json
import shutil

import pytest

from .settings import PROGRAMS, SEARCH_RUNS

SOURCE = PROGRAMS / "native/tallies.c"
SCRIPT = """
import sys, threading, tallies
tally = tallies.Tally()
def work():
    tally.add(sys.argv[1])
threads = [threading.Thread(target=work, name=name) for name in "ab"]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert tally.total() == 2
"""
FIELD = "Tally.counts.hits of a tallies.Tally"
BLOCK = "a block of 40 bytes of the tallies.Tally tally"


def line_that(comment):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def find_race(stress, toolchain, folder, where, *flags, compiler=None, options=()):
    shutil.copy(toolchain.extension(SOURCE, *flags, compiler=compiler), folder)
    (folder / "race.py").write_text(SCRIPT)
    outcome = stress.search(*options, "race.py", where, runs=SEARCH_RUNS)
    outcome.assert_found("exception")
    return outcome


@pytest.mark.parametrize(
    "where, what, compiler, optimisation",
    [
        ("global", "the global calls", "gcc", "-O1"),
        ("item", "the global grid[2][4].value", "gcc", "-O1"),
        ("item", "the global grid[2][4].value", "clang", "-O0"),
        ("field", FIELD, "gcc", "-O0"),
        ("field", FIELD, "gcc", "-O2"),
        ("field", FIELD, "clang", "-O0"),
        ("field", FIELD, "clang", "-O2"),
        ("block", BLOCK, "gcc", "-O0"),
        ("block", BLOCK, "gcc", "-O1"),
    ],
)
def test_a_lost_update(stress, toolchain, tmp_path, where, what, compiler, optimisation):
    outcome = find_race(stress, toolchain, tmp_path, where, optimisation, compiler=compiler)
    conflict = outcome.failure["conflicts"][0]
    read, write = conflict["accesses"]
    # A block's owner is found on the stack, where optimised code need not keep it.
    if where == "block" and optimisation != "-O0" and conflict["what"] != what:
        what = "a block of 40 bytes"
    assert (conflict["what"], conflict["verified"]) == (what, True)
    assert (read["access"], write["access"]) == ("read", "write")
    assert {read["thread"], write["thread"]} == {"a", "b"}
    for access, verb in (read, "reads"), (write, "writes"):
        line = line_that(f"{verb} the {where}")
        assert access["where"] == f"add_to_{where} (tallies.c:{line}) < race.py:5 in work"
        assert [frame["function"] for frame in access["native"][:2]] == [f"add_to_{where}", "add"]
        assert access["python"][0]["function"] == "work"
    assert f"reads {what}, and {write['thread']} writes it with no lock" in outcome.failure["cause"]
    assert f"Race    on {what} (verified)" in outcome.output
    assert outcome.failure["race"]["kind"] == "lost-update"
    assert outcome.failure["race"]["window"]["function"] == f"add_to_{where}"
    if where == "block":
        line = line_that("allocates the block")
        assert conflict["allocation"]["where"] == f"create (tallies.c:{line}) < race.py:3 in <module>"
    else:
        assert conflict["allocation"] is None


@pytest.mark.parametrize(
    "where, what", [("global", "the global at tallies.so+0x"), ("field", "offset 32 of a tallies.Tally")]
)
def test_a_stripped_library(stress, toolchain, tmp_path, where, what):
    conflict = find_race(stress, toolchain, tmp_path, where, "-s").failure["conflicts"][0]
    assert conflict["verified"] and conflict["what"].startswith(what)
    assert all("tallies.so" in access["where"] for access in conflict["accesses"])


def test_a_replay_and_a_merged_result_have_the_same_conflicts(stress, toolchain, tmp_path):
    outcome = find_race(stress, toolchain, tmp_path, "block")
    conflicts = outcome.failure["conflicts"]
    (tmp_path / "part.json").write_text(json.dumps(outcome.result))
    assert stress("merge", "part.json").failure["conflicts"] == conflicts
    assert stress("replay", outcome.failure["replay"]).failure["conflicts"] == conflicts


def test_a_failure_with_no_race_has_no_conflicts(stress, write):
    outcome = stress.search(write("plain.py", "raise KeyError"), runs=1)
    assert outcome.failure["conflicts"] == []

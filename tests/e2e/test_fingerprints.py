"""One bug has one Id, and two bugs have two."""

import pytest

from .settings import SEARCH_RUNS

TWO_RACES = """
import threading
counts = [0, 0]
def same(value):
    return value
def work():
    counts[0] = same(counts[0]) + 1
    counts[1] = same(counts[1]) + 1
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert counts[0] == 2
assert counts[1] == 2
"""

TWO_LOOPS = """
import json, sys
def step():
    return json.dumps([1] * 50)
def first():
    while True:
        step()
def second():
    while True:
        step()
globals()[sys.argv[1]]()
"""

TWO_WAITS = """
import sys, threading
never = threading.Event()
if sys.argv[1] == "first":
    never.wait()
else:
    never.wait()
"""

TWO_CRASHES = """
import ctypes, sys
if sys.argv[1] == "first":
    ctypes.string_at(1)
else:
    ctypes.string_at(2)
"""


def fingerprints(outcome):
    return {failure["fingerprint"] for failure in outcome.target["failures"]}


def test_races_with_one_signature_are_kept_apart(stress, write):
    script = write("races.py", TWO_RACES)
    first, second = stress.search("--keep-going", script, runs=300).target["failures"]
    assert first["signature"] == second["signature"] == "exception:AssertionError:races:_module_"
    assert first["fingerprint"] != second["fingerprint"]
    assert first["replay"] != second["replay"]
    for failure in first, second:
        assert stress("replay", failure["replay"]).failure["fingerprint"] == failure["fingerprint"]

    rest = stress.search("--ignore", first["fingerprint"], script, runs=SEARCH_RUNS)
    assert [f["fingerprint"] for f in rest.target["failures"] if not f["ignored"]] == [second["fingerprint"]]
    assert stress.search("--ignore", first["signature"], script, runs=300).status == 0


def test_a_fingerprint_survives_seeds_folders_edits_and_interpreters(stress, write, python):
    here = stress.search("--keep-going", write("races.py", TWO_RACES), runs=300)
    edited = write("dé jà/races.py", ("\ufeff# A new first line.\n" + TWO_RACES).replace("\n", "\r\n"))
    there = stress.search("--keep-going", "--python", python("3.13"), edited, runs=300, seed=7)
    assert len(fingerprints(here)) == 2
    assert fingerprints(here) == fingerprints(there)


def test_a_fingerprint_is_the_same_for_each_kind_of_line_end(stress, write):
    scripts = [f"import os{end}raise KeyError{end}" for end in ("\n", "\r\n", "\r")]
    assert (
        len({stress.search(write("main.py", each), runs=1).failure["fingerprint"] for each in scripts}) == 1
    )


@pytest.mark.parametrize(
    ("source", "kind"),
    [(TWO_LOOPS, "hang"), (TWO_WAITS, "deadlock"), (TWO_CRASHES, "crash")],
    ids=["hang", "deadlock", "crash"],
)
def test_failures_at_two_places_differ(stress, write, source, kind):
    script = write("main.py", source)
    first, again, second = (
        stress.search("--timeout", 1, script, which, runs=1, seed=seed).failure
        for which, seed in (("first", 1), ("first", 2), ("second", 1))
    )
    assert first["kind"] == kind
    assert first["signature"] == second["signature"]
    assert first["fingerprint"] == again["fingerprint"] != second["fingerprint"]

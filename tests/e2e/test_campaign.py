"""The options that decide when a campaign stops, and whether it counts as a success."""

import json
from pathlib import Path

import pytest

from .settings import PROGRAMS, SEARCH_RUNS

RACY = PROGRAMS / "python/bug_check_then_act.py"
CORRECT = PROGRAMS / "python/locked_check_then_act.py"

TWO_BUGS = """
import threading, time

def loses_an_update():
    total = [0]

    def add():
        seen = total[0]
        with threading.Lock():
            total[0] = seen + 1

    threads = [threading.Thread(target=add) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return total != [2]

def first():
    if loses_an_update():
        raise KeyError("first")

def second():
    if loses_an_update():
        raise ValueError("second")

first()
second()
"""

UNRAISABLE = """
class Sloppy:
    def __del__(self):
        raise ValueError("nobody can catch this")

Sloppy()
"""


def test_result_describes_the_failure(stress):
    outcome = stress.search(RACY, runs=SEARCH_RUNS)
    failure = outcome.assert_found("exception")
    assert (outcome.target["expect"], outcome.target["skipped"]) == ("clean", None)
    assert 1 <= failure["first_run"] <= outcome.target["runs"] < SEARCH_RUNS
    assert 0 < failure["first_seconds"] <= outcome.result["seconds"]
    assert (failure["count"], failure["unstressed"]) == (1, False)
    assert 1 <= failure["preemptions"] + failure["collections"] <= 3
    assert Path(failure["replay"]).is_file()
    assert failure["replay"] in outcome.output
    assert RACY.name in outcome.output


@pytest.mark.parametrize(
    "source, kind",
    [
        ("raise ValueError('always')", "exception"),
        ("raise SystemExit(3)", "exit-status"),
        ("import os\nos._exit(125)", "exit-status"),
        ("import os\nos.abort()", "crash"),
    ],
    ids=["raise", "exit", "hard-exit", "abort"],
)
def test_failure_that_needs_no_stress(stress, write, source, kind):
    failure = stress.search(write("script.py", source), runs=20).assert_found(kind)
    assert failure["unstressed"] is True
    assert (failure["preemptions"], failure["collections"]) == (0, 0)


def test_exit_with_zero_is_no_failure(stress, write):
    stress.search(write("script.py", "import sys\nsys.exit(0)\n"), runs=20).assert_clean(20)


def test_failure_keeps_the_output(stress, write):
    script = write("script.py", "print('last' + ' words')\nraise ValueError\n")
    folder = Path(stress.search(script, runs=20).assert_found("exception")["replay"]).parent
    assert any(b"last words" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "expectation, script, runs, status",
    [
        ("clean", CORRECT, 20, 0),
        ("failure", CORRECT, 20, 1),
        ("clean", RACY, SEARCH_RUNS, 1),
        ("failure", RACY, SEARCH_RUNS, 0),
    ],
    ids=["clean-met", "failure-missed", "clean-missed", "failure-met"],
)
def test_expect(stress, expectation, script, runs, status):
    outcome = stress.search("--expect", expectation, script, runs=runs)
    assert (outcome.status, outcome.target["expect"]) == (status, expectation)
    assert bool(outcome.target["failures"]) == (script == RACY)


def test_keep_going_counts_each_distinct_failure(stress, write):
    outcome = stress.search("--keep-going", write("script.py", TWO_BUGS), runs=400)
    failures = outcome.target["failures"]
    assert (outcome.status, outcome.target["runs"], len(failures)) == (1, 400, 2)
    assert failures[0]["signature"] != failures[1]["signature"]
    assert {"KeyError" in failure["summary"] for failure in failures} == {True, False}
    assert 2 < sum(failure["count"] for failure in failures) < 400


@pytest.mark.parametrize("from_file", [False, True], ids=["signature", "file"])
def test_ignored_failure_is_counted_but_passes(stress, write, from_file):
    failure = stress.search(RACY, runs=SEARCH_RUNS).assert_found("exception")
    known = write("known.txt", failure["signature"] + "\n") if from_file else failure["signature"]
    runs = failure["first_run"] + 20
    outcome = stress.search("--ignore", known, RACY, runs=runs)
    assert (outcome.status, outcome.target["runs"]) == (0, runs)
    assert failure["signature"] in json.dumps(outcome.target)


def test_ignoring_one_failure_does_not_hide_another(stress, write):
    script = write("script.py", TWO_BUGS)
    known = stress.search(script, runs=SEARCH_RUNS).assert_found("exception")["signature"]
    outcome = stress.search("--ignore", known, script, runs=SEARCH_RUNS)
    assert outcome.status == 1
    assert any(failure["signature"] != known for failure in outcome.target["failures"])


@pytest.mark.parametrize("options, status", [([], 0), (["--strict"], 1)], ids=["lenient", "strict"])
def test_warning_fails_only_when_strict(stress, write, options, status):
    outcome = stress.search(*options, write("script.py", UNRAISABLE), runs=20)
    assert outcome.status == status
    assert [warning["kind"] for warning in outcome.target["warnings"]] == ["unraisable"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_seed_decides_the_first_failure_whatever_the_jobs(stress, seed):
    found = [stress.search(RACY, runs=SEARCH_RUNS, seed=seed, jobs=jobs).failure for jobs in (1, 1, 2)]
    assert len({(failure["first_run"], failure["signature"]) for failure in found}) == 1


def test_seeds_differ_in_schedule_but_not_in_signature(stress):
    found = [
        stress.search("--keep-going", RACY, runs=200, seed=seed).failure for seed in (1, 1000, 2000, 3000)
    ]
    assert len({failure["signature"] for failure in found}) == 1
    assert len({(failure["first_run"], failure["count"]) for failure in found}) > 1


def test_time_alone_is_a_budget(stress):
    outcome = stress("--time", 1, "--jobs", 1, CORRECT)
    assert outcome.status == 0
    assert outcome.target["runs"] > 0

"""ci/bench: its arithmetic, its results file, and what it counts as a peer's failure."""

import ast
import importlib
import json
import shutil
import subprocess
import sys

import pytest

from .settings import CASES, CHECKOUT, PATIENCE

SAMPLE = CHECKOUT / "tests/samples/bench-results-1.jsonl"


@pytest.fixture
def bench(tmp_path):
    def run(*arguments):
        command = [CHECKOUT / "ci/bench", "--out", tmp_path, "--no-plot", "--jobs", "1", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    return run


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "ci")
    return lambda name: importlib.import_module(f"benchmark.{name}")


def test_report_has_medians_means_ratios_and_losses(bench, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "results.jsonl")
    lines = bench("--report").stdout.splitlines()

    assert "| Program | Half | gilstress | rerun | loop |" in lines
    # The second trial of gilstress was made again, and only the later line counts.
    assert "| daemon-stdout | tune | 0.10 / 0.40 | 2.50 / 10.00 (2 of 3) | n/a |" in lines
    assert "| lazyloader | tune | 0.40 / 0.40 | miss | false alarm |" in lines
    assert "| textio-write | held-out | 1.60 / 1.60 | 1.00 / 1.00 | 0.40 / 0.40 |" in lines
    assert "| Geometric mean | tune | 0.20 | 5.00 | 10.00 |" in lines
    assert "| Geometric mean | all | 0.40 | 2.92 | 3.42 |" in lines
    assert "| loop | 25.0 (1) | 50.0 (2) | 0.2 (1) | 0.2 (1) | 2.5 (2) | 8.5 (3) |" in lines
    assert "The ratio to the best peer on the programs that it can express: 2.5, to loop." in lines
    assert "The ratio to the best peer on all: 7.3, to rerun." in lines
    # rerun is 0.6 s faster there, but not twice as fast.
    assert "| textio-write | gilstress 1.60 | loop 0.40 |" in lines
    assert "Confirming and shrinking add 1.00 s to the median failure, and at most 2.00 s." in lines
    assert "| Geometric mean | all | 1.60 | 1.00 | 0.40 |" in bench("--report", "--half", "held-out").stdout


def test_curve_is_the_mean_of_the_trials(module):
    figures = module("figures").Figures(module("results").Results(SAMPLE), ["daemon-stdout"], ["rerun"])
    assert figures.curve("rerun") == [(1.0, pytest.approx(1 / 3)), (2.5, pytest.approx(2 / 3))]


def test_resuming_makes_only_the_missing_trials(bench, python, tmp_path):
    python("3.13.0")
    results = tmp_path / "results.jsonl"
    choice = [
        "--program",
        "pool-manager",
        "--contender",
        "rerun",
        "--contender",
        "gilstress",
        "--budget",
        0.2,
    ]
    assert bench(*choice, "--trials", 1).returncode == 0
    before = results.read_text() + '{"program": "pool-man'
    results.write_text(before)

    assert bench(*choice, "--trials", 2).returncode == 0
    after = results.read_text()
    assert after.startswith(before + "\n")
    added = [json.loads(line) for line in after[len(before) + 1 :].splitlines()]
    assert [(row["contender"], row["trial"]) for row in added if "trial" in row] == [
        ("gilstress", 2),
        ("rerun", 2),
    ]

    assert bench(*choice, "--trials", 2).returncode == 0
    refused = bench(*choice, "--budget", 0.3)
    assert (refused.returncode, "budget 0.2" in refused.stderr) == (2, True)
    assert results.read_text() == after


def test_results_of_a_later_format_are_refused(bench, write):
    write("results.jsonl", '{"format": 2}\n')
    refused = bench("--report")
    assert (refused.returncode, "format 2" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("source", "failure"),
    [
        ("raise SystemExit(3)", "exit status 3"),
        ("import os; os.abort()", "SIGABRT"),
        ("import threading; threading.Thread(target=lambda: 1 / 0).start()", "exception in a thread"),
        ("import threading; threading.Event().wait()", "hang"),
        ("pass", ""),
    ],
)
def test_what_counts_as_a_peers_failure(module, source, failure):
    watch = module("watch")
    launch = watch.Launch(lambda copy, counter: [sys.executable, "-c", source], {}, True, confirmation=0)
    usual = 0 if failure == "hang" else PATIENCE
    verdict = watch.Watch(launch, 1, usual).search(PATIENCE, enough_runs=1)
    assert (verdict.failure, verdict.seconds is None) == (failure, not failure)


def test_every_buggy_case_is_in_the_split(module):
    programs = [program.name for program in module("programs").all_programs()]
    buggy = [
        path.parent.name for path in CASES.glob("*/case.json") if json.loads(path.read_text())["failure"]
    ]
    assert sorted(name for name in programs if "/" not in name) == sorted(buggy)
    assert set(module("obstacles").OBSTACLES) <= set(programs)


def test_a_call_of_main_runs_each_case(module):
    """A peer would call a coroutine function millions of times, run nothing, and count as a miss."""
    for program in module("programs").all_programs():
        if not program.buggy.is_scenario:
            source = ast.parse((CASES / program.name / program.buggy.entry).read_text())
            functions = [node.name for node in source.body if type(node) is ast.FunctionDef]
            assert "main" in functions, program.name

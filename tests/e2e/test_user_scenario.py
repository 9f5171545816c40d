"""A user's folder works as a built-in scenario does."""

import json
import shutil

import pytest

from .settings import PROGRAMS, SEARCH_RUNS


@pytest.fixture
def scenario(tmp_path):
    return shutil.copytree(PROGRAMS / "scenario", tmp_path / "my scenario")


def last_check(scenario):
    """What the driver's check saw in the latest run that passed."""
    return json.loads((scenario / "checked.json").read_text())


def edit_manifest(scenario, **changes):
    manifest = scenario / "scenario.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **changes}))


def test_every_variant_meets_its_expectation(stress, scenario):
    outcome = stress.search("--scenario", scenario, runs=200)
    assert outcome.status == 0
    buggy, fixed = outcome.result["targets"]
    assert (buggy["variant"], buggy["expect"]) == ("buggy", "failure")
    assert "lost a deposit" in buggy["failures"][0]["summary"]
    assert (fixed["variant"], fixed["expect"], fixed["runs"], fixed["failures"]) == (
        "fixed",
        "clean",
        200,
        [],
    )


def test_failure_replays(stress, scenario):
    outcome = stress.search(
        "--scenario", scenario, "--variant", "buggy", "--expect", "clean", runs=SEARCH_RUNS
    )
    stress.assert_replays(outcome.assert_found("exception"))


def test_manifest_supplies_the_defaults(stress, scenario):
    stress("--jobs", 1, "--scenario", scenario, "--variant", "fixed").assert_clean(50)
    assert last_check(scenario) == {"variant": "fixed", "threads": 2, "native_threads": 1, "workers": 3}


@pytest.mark.parametrize("threads, native", [(1, 1), (256, 256)])
def test_thread_counts(stress, scenario, threads, native):
    counts = ["--threads", threads, "--native-threads", native]
    stress.search("--scenario", scenario, "--variant", "fixed", *counts, runs=3).assert_clean(3)
    expected = {"variant": "fixed", "threads": threads, "native_threads": native, "workers": threads + native}
    assert last_check(scenario) == expected


@pytest.mark.parametrize(
    "expectation, atomic, status",
    [("failure", True, 1), ("clean", False, 1), ("any", True, 0), ("any", False, 0)],
)
def test_expectation_decides_the_status(stress, scenario, expectation, atomic, status):
    edit_manifest(scenario, variants=[{"name": "only", "expect": expectation, "params": {"atomic": atomic}}])
    outcome = stress.search("--scenario", scenario, runs=20 if atomic else SEARCH_RUNS)
    assert outcome.status == status
    assert bool(outcome.target["failures"]) != atomic


@pytest.mark.parametrize("hook", ["run(scenario, worker)", "main(scenario)", "check(scenario)"])
def test_any_hook_can_stand_alone_and_fail(stress, scenario, hook):
    (scenario / "driver.py").write_text(f"def {hook}:\n    raise ValueError('from the hook')\n")
    outcome = stress.search("--scenario", scenario, "--variant", "fixed", runs=20)
    assert "from the hook" in outcome.assert_found("exception")["summary"]


def test_failing_import_in_set_up(stress, scenario):
    (scenario / "driver.py").write_text("def setup(scenario):\n    import no_such_module\n")
    stress("--scenario", scenario, "--variant", "fixed").assert_refused(125, "no_such_module")


def test_unknown_variant(stress, scenario):
    stress("--scenario", scenario, "--variant", "imaginary").assert_refused(2, "imaginary")


def test_manifest_that_is_not_json(stress, scenario):
    (scenario / "scenario.json").write_text('{"format": 1, "variants": [')
    stress("--scenario", scenario).assert_refused(2, "scenario.json")


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"format": 1000}, id="later-format"),
        pytest.param({"threads": "two"}, id="text-for-a-number"),
        pytest.param({"threads": -1}, id="negative-count"),
        pytest.param({"variants": "buggy"}, id="text-for-a-list"),
        pytest.param({"variants": [{"expect": "clean"}]}, id="nameless-variant"),
        pytest.param({"variants": [{"name": "only", "expect": "maybe"}]}, id="unknown-expectation"),
    ],
)
def test_manifest_with_a_wrong_value(stress, scenario, changes):
    edit_manifest(scenario, **changes)
    stress("--scenario", scenario).assert_refused(2, "scenario.json")


@pytest.mark.parametrize("name", ["scenario.json", "driver.py"])
def test_missing_file(stress, scenario, name):
    (scenario / name).unlink()
    stress("--scenario", scenario).assert_refused(2, name)

"""One turn and one clock for all processes of a run."""

import json
from pathlib import Path

import pytest

from .interpreters import SUPPORTED
from .settings import PROGRAMS, SEARCH_RUNS

RACES, DEADLOCKS, LIVES = (PROGRAMS / f"processes/{name}.py" for name in ["races", "deadlocks", "lives"])
FILE_OF = {
    "remove_twice": "state",
    "lost_update": "state",
    "removed_lock": "state.lock",
    "create_table": "state.db",
    "stale_row": "state.db",
}


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def assert_exact(stress, failure):
    assert json.loads(Path(failure["replay"]).read_text())["run"]["attempts"] == 1
    stress.assert_replays(failure, times=2)


@pytest.mark.parametrize(
    ("race", "method"),
    [("lost_update", "fork"), ("removed_lock", "fork")]
    + [
        pytest.param(race, "fork", marks=pytest.mark.slow)
        for race in ["remove_twice", "create_table", "stale_row"]
    ]
    + [pytest.param("remove_twice", method, marks=pytest.mark.slow) for method in ["spawn", "forkserver"]],
)
def test_a_race_on_a_file_is_found_and_named(stress, race, method):
    failure = stress.search(RACES, race, method, runs=60).assert_found("exception")
    verified = [Path(conflict["what"]).name for conflict in failure["conflicts"] if conflict["verified"]]
    assert FILE_OF[race] in verified
    assert_exact(stress, failure)


def test_a_race_in_a_database_is_told_by_its_statements(stress):
    failure = stress.search(RACES, "stale_row", "fork", runs=60).assert_found("exception")
    lines = RACES.read_text().splitlines()
    numbers = [
        int(access["where"].split()[0].split(":")[1]) for access in failure["conflicts"][0]["accesses"]
    ]
    assert "select count" in lines[numbers[0] - 1]
    assert "update totals" in lines[numbers[1] - 1]


def test_a_childs_exception_is_in_the_report(stress):
    outcome = stress.search(RACES, "remove_twice", "fork", runs=5)
    assert "FileNotFoundError" in outcome.assert_found("exception")["summary"]
    assert "raises FileNotFoundError, and exits with status 1" in outcome.output


@pytest.mark.parametrize("race", ["shared_buffer", *slow("shared_value", "raw_value")])
def test_a_race_on_shared_memory_is_found(stress, race):
    failure = stress.search(RACES, race, "fork", runs=10).assert_found("exception")
    assert failure["conflicts"][0]["verified"]
    assert_exact(stress, failure)


@pytest.mark.slow
@pytest.mark.parametrize("name", SUPPORTED)
@pytest.mark.parametrize("race", ["shared_buffer", "raw_value"])
def test_a_store_to_shared_memory_is_a_point_on_every_interpreter(stress, python, name, race):
    stress.search("--python", python(name), RACES, race, "fork", runs=SEARCH_RUNS).assert_found("exception")


@pytest.mark.parametrize(
    "race",
    [
        "lost_update",
        "create_table",
        "shared_buffer",
        *slow("remove_twice", "removed_lock", "stale_row", "shared_value"),
    ],
)
@pytest.mark.parametrize("runs", [16, pytest.param(400, marks=pytest.mark.slow)])
def test_the_corrected_twin_is_clean(stress, race, runs):
    stress.search(RACES, race, "fork", "fixed", runs=runs).assert_clean(runs)


@pytest.mark.parametrize("name", ["join_with_lock", *slow("files", "semaphores")])
def test_a_cycle_spans_processes(stress, name):
    failure = stress.search(DEADLOCKS, name, runs=SEARCH_RUNS).assert_found("deadlock")
    assert "2 processes wait for each other" in failure["summary"]
    assert_exact(stress, failure)


@pytest.mark.parametrize(
    "name",
    ["one_clock", "killed", "stopped", "daemonised", "other_programs", "spinning", "record_lock_cycle"],
)
def test_no_child_keeps_the_turn_or_survives(stress, name):
    outcome = stress.search(LIVES, name, runs=8)
    outcome.assert_clean(8)
    assert "setting" not in [note["kind"] for note in outcome.target["notes"]]
    assert not stress.survivors()


@pytest.mark.slow
def test_a_join_before_the_read_is_told_as_a_full_pipe(stress):
    failure = stress.search(DEADLOCKS, "join_before_read", runs=2).assert_found("deadlock")
    assert "waits for room in a pipe that nobody reads" in " ".join(failure["explanation"].split())


def test_a_child_of_the_set_up_leaves_the_clock_virtual(stress, write):
    write("finder.py", "import subprocess\nsubprocess.run(['true'])\n")
    program = write("waits.py", "import finder, os, select\nselect.select([os.pipe()[0]], [], [], 3600)\n")
    outcome = stress.search("--timeout", "20", program, runs=3)
    outcome.assert_clean(3)
    assert not {"setting", "unsearched"} & {note["kind"] for note in outcome.target["notes"]}

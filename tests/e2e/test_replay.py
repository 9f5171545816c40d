"""Replay files: exact while the program is the same, and never a silent pass once it is not."""

import json
import platform
import shlex
import shutil
from pathlib import Path

import pytest

from .interpreters import SYSTEM
from .settings import CHECKOUT, PROGRAMS, SEARCH_RUNS

SAMPLES = CHECKOUT / "tests" / "samples"
BUGGY = (PROGRAMS / "python/bug_check_then_act.py").read_text()
CORRECTED = (PROGRAMS / "python/locked_check_then_act.py").read_text()


@pytest.fixture
def failure(stress, write):
    """A race found in script.py."""
    return stress.search(write("script.py", BUGGY), runs=SEARCH_RUNS).assert_found("exception")


def test_same_failure_every_time(stress, failure):
    stress.assert_replays(failure, times=5)


def test_a_replay_explains_the_race_as_the_search_did(stress, failure):
    again = stress("replay", failure["replay"]).failure
    assert failure["conflicts"][0]["verified"] and failure["race"]["window"]
    assert (again["race"], again["explanation"]) == (failure["race"], failure["explanation"])


def test_copy_replays_from_another_folder(stress, failure, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.copy(failure["replay"], elsewhere / "saved.json")
    stress.assert_replays({**failure, "replay": "saved.json"}, cwd=elsewhere)


def test_expecting_the_failure(stress, failure):
    assert stress("replay", "--expect", "failure", failure["replay"]).status == 0


def test_changed_script(stress, failure, write):
    write("script.py", CORRECTED)
    stress("replay", failure["replay"]).assert_refused(125, "diverged", "step")


def test_search_finds_the_bug_in_changed_code(stress, failure, write):
    write("script.py", BUGGY.replace("import threading\n", "import threading\n\nthreading.Event().set()\n"))
    again = stress("replay", "--search", "--runs", SEARCH_RUNS, failure["replay"])
    assert (again.status, again.failure["signature"]) == (1, failure["signature"])


def test_search_passes_once_the_bug_is_fixed(stress, failure, write):
    write("script.py", CORRECTED)
    again = stress("replay", "--search", "--runs", 50, failure["replay"])
    assert (again.status, again.target["failures"]) == (0, [])


def test_replay_from_another_processor_says_so(stress, failure, write):
    document = json.loads(Path(failure["replay"]).read_text())
    assert document["world"]["processor"] == platform.machine()
    document["world"]["processor"] = "riscv64"
    replay = write("other.replay.json", json.dumps(document))
    assert stress("replay", replay).status == 1
    write("script.py", CORRECTED)
    assert "recorded on riscv64" in " ".join(stress("replay", replay).output.split())


def test_truncated_file(stress, failure, write):
    content = Path(failure["replay"]).read_bytes()
    stress("replay", write("cut.json", content[: len(content) // 2])).assert_refused(2, "cut.json")


def test_file_from_a_later_version(stress, failure, write):
    replay = json.loads(Path(failure["replay"]).read_text())
    replay["format"] += 1000
    stress("replay", write("later.json", json.dumps(replay))).assert_refused(2, "later.json", "format")


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b'{"name": "left-pad"}', b'{"format": 1, "seconds": 0.1, "targets": []}', bytes(range(256))],
    ids=["empty", "array", "object", "result", "binary"],
)
def test_foreign_file(stress, write, content):
    stress("replay", write("foreign.json", content)).assert_refused(2, "foreign.json")


def test_missing_file(stress):
    stress("replay", "absent.json").assert_refused(2, "absent.json")


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.replay.json")), ids=lambda path: path.name)
def test_replay_of_each_released_format_still_serves(stress, sample):
    signature = json.loads(sample.read_text())["signature"]
    exact = stress("replay", sample, cwd=PROGRAMS / "python")
    if exact.status != 1:
        exact.assert_refused(125, "diverged", "--search")
    near = stress("replay", "--search", "--runs", SEARCH_RUNS, sample, cwd=PROGRAMS / "python")
    assert (near.status, near.failure["signature"]) == (1, signature)


@pytest.mark.skipif(not shutil.which("gdb"), reason="no gdb")
def test_gdb_stops_at_the_failure(stress, write, tmp_path):
    failure = stress.search(PROGRAMS / "python/bug_abba.py", runs=SEARCH_RUNS).assert_found("deadlock")
    write(".gdbinit", "define hook-stop\nbacktrace\nend\n")
    outcome = stress("replay", "--gdb", failure["replay"], env={"HOME": str(tmp_path)})
    assert "SIGTRAP" in outcome.stdout
    assert "gs_report_deadlock" in outcome.stdout
    assert (outcome.status, outcome.failure["signature"]) == (1, failure["signature"])


def test_says_what_it_runs_before_it_does(stress, write, tmp_path):
    """The program looks at what we have printed so far."""
    script = write(
        "my script.py", "import glob\nraise KeyError([open(f).read() for f in glob.glob('*-2/stdout')])"
    )
    replay = stress.search(script, "it's", runs=1).failure["replay"]
    outcome = stress("replay", replay)
    command, folder = outcome.stdout.splitlines()[:2]
    assert shlex.split(command) == ["Replaying", SYSTEM, str(script), "it's"]
    assert folder == f"In folder {tmp_path}"
    assert "Replaying" in outcome.failure["summary"]
    assert "--here" not in outcome.stdout


@pytest.mark.parametrize("absolute", [False, True])
def test_corrected_copy_of_a_project(stress, write, absolute):
    old, new = write("old/script.py", BUGGY), write("new/script.py", CORRECTED)
    replay = stress.search(old if absolute else old.name, runs=SEARCH_RUNS, cwd=old.parent).failure["replay"]
    there = stress("replay", replay, cwd=new.parent)
    assert there.status == 1
    assert f"recorded folder {old.parent}, which is NOT the current folder" in there.stdout
    assert any("--here" in note["summary"] for note in there.target["notes"])
    here = stress("replay", "--here", "--search", "--runs", 20, replay, cwd=new.parent)
    here.assert_clean(20)
    assert f"In folder {new.parent}\n" in here.stdout


def test_chaos_replay_calls_itself_statistical(stress, write):
    failure = stress.search("--mode", "chaos", write("script.py", "raise KeyError"), runs=1).failure
    outcome = stress("replay", failure["replay"])
    assert (outcome.status, outcome.failure["replay_rate"]) == (1, 1)
    assert "statistical: 1 of 1 replays failed" in outcome.stdout
    assert "preemption" not in outcome.stdout


@pytest.mark.parametrize("cpus", [1, 7, 1024])
def test_processor_count_is_chosen_and_recorded(stress, write, cpus):
    script = write("script.py", "import os\nraise KeyError(os.cpu_count(), len(os.sched_getaffinity(0)))")
    outcome = stress.search("--cpus", cpus, script, runs=1)
    assert f"--cpus {cpus} " in outcome.result["campaign"]
    for failure in outcome.failure, stress("replay", outcome.failure["replay"]).failure:
        assert f"({cpus}, {cpus})" in failure["summary"]


def test_default_processor_count_is_no_part_of_the_campaign(stress, write):
    outcome = stress.search(write("script.py", "import os\nassert os.cpu_count() == 2"), runs=1)
    outcome.assert_clean(1)
    assert "cpus" not in outcome.result["campaign"]


def test_a_replay_under_newer_rules_is_refused(stress, write):
    failure = stress.search(write("plain.py", "raise KeyError"), runs=1).failure
    replay = json.loads(Path(failure["replay"]).read_text())
    replay["world"]["revision"] += 1
    stress("replay", write("newer.json", json.dumps(replay))).assert_refused(2, "a newer one wrote it")


def test_search_and_replay_give_environments_of_one_size(stress, write):
    """On a free-threaded build the sizes of set-up's objects can change the number of steps in a run."""
    source = "import os, sys\nsys.exit(len(os.environ['GILSTRESS_CHANNEL'] + os.environ['LD_PRELOAD']))\n"
    stress.assert_replays(stress.search(write("size.py", source), runs=1).assert_found("exit-status"))

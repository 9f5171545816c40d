"""The search aims at conflicts in Python code and at exit, and skips what every run would repeat."""

import json
import subprocess
from pathlib import Path

import pytest

from .settings import CASES, PROGRAMS, SEARCH_RUNS

KINDS = PROGRAMS / "races/kinds.py"
SHORTCUTS = PROGRAMS / "races/shortcuts.py"


@pytest.mark.parametrize("name", ["system", "3.9", "3.14"])
def test_a_clean_verdict_counts_the_conflicts_that_were_tried(stress, python, name):
    outcome = stress.search("--python", python(name), "--finalize", "never", KINDS, "item", "fixed", runs=200)
    outcome.assert_clean(200)
    tried, known = outcome.target["python_conflicts_tried"], outcome.target["python_conflicts"]
    assert 0 < tried <= known
    assert f"tried both orders of {tried} of {known} conflict" in outcome.output


def test_threads_that_share_nothing_have_no_conflict(stress, write):
    script = write(
        "apart.py",
        "import threading\ndef fill(own):\n    own.append(len(own))\n"
        "threads = [threading.Thread(target=fill, args=([],)) for _ in range(2)]\n"
        "[thread.start() for thread in threads], [thread.join() for thread in threads]\n",
    )
    assert stress.search("--finalize", "never", script, runs=200).target["python_conflicts"] == 0


@pytest.mark.parametrize("name", ["3.8", "system", "3.12", "3.14"])
def test_a_survey_leaves_local_variables_alone(stress, python, tmp_path, name):
    script = PROGRAMS / "races/lifetimes.py"
    outcome = stress.search("--python", python(name), "--finalize", "never", script, runs=200)
    outcome.assert_clean(200)
    assert outcome.target["python_conflicts"]
    assert (tmp_path / "surprises").read_text() == ""


@pytest.mark.parametrize("name", ["3.13t", "3.14t"])
def test_a_survey_goes_on_while_the_world_is_being_stopped(stress, python, name):
    options = "--python", python(name), "--finalize", "never", "--native-races", "off"
    outcome = stress.search(*options, PROGRAMS / "races/collecting.py", runs=200)
    outcome.assert_clean(200)
    assert outcome.target["python_conflicts"]


def test_aimed_runs_are_the_same_whatever_the_jobs_and_shards(stress):
    arguments = (
        "--finalize",
        "never",
        "--native-races",
        "off",
        "--ignore",
        "exception:KeyError:kinds:evict",
        KINDS,
        "check",
    )

    def counts(*options, jobs=1):
        target = stress.search(*options, *arguments, runs=200, jobs=jobs).target
        return target["python_conflicts"], sum(failure["count"] for failure in target["failures"])

    conflicts, failures = counts()
    assert conflicts and counts(jobs=2) == (conflicts, failures)
    shards = [counts("--shard", f"{number}/2") for number in (1, 2)]
    assert [known for known, _ in shards] == [conflicts] * 2 and sum(count for _, count in shards) == failures


@pytest.mark.parametrize("where", ["main", "worker"])
def test_most_runs_skip_one_time_work(stress, tmp_path, where):
    stress.search("--finalize", "never", SHORTCUTS, where, "fixed", runs=40).assert_clean(40)
    assert len((tmp_path / "beginnings").read_text()) < 20


def test_a_resumed_run_gives_a_replay_of_a_whole_one(stress):
    failure = stress.search("--finalize", "never", SHORTCUTS, "worker", runs=SEARCH_RUNS).assert_found(
        "exception"
    )
    assert not json.loads(Path(failure["replay"]).read_text())["world"]["late_snapshot"]
    stress.assert_replays(failure)


def test_a_file_that_resumed_runs_use_up_is_no_failure(stress, write):
    source = SHORTCUTS.read_text().replace("\nrace()\n", "\nrace()\n__import__('os').remove('beginnings')\n")
    stress.search("--finalize", "never", write("once.py", source), "main", "fixed", runs=10).assert_clean(10)


def test_a_thread_that_is_late_for_exit(stress, tmp_path):
    subprocess.run(
        ["cc", "-g", "-pthread", PROGRAMS / "races/lingering.c", "-o", tmp_path / "late"], check=True
    )
    assert stress.search("--", tmp_path / "late", runs=20).assert_found("crash")["phase"] == "exit()"
    stress.search("--", tmp_path / "late", "joins", runs=50).assert_clean(50)


def test_a_thread_that_asks_for_the_gil_too_late(stress, toolchain, write):
    library = toolchain.extension(PROGRAMS / "races/late_taker.cpp", "-pthread")
    source = (
        f"import ctypes, time\nlibrary = ctypes.CDLL({str(library)!r})\nitem = ctypes.py_object([])\n"
        "ctypes.pythonapi.Py_IncRef(item)\nlibrary.compute(item)\ntime.sleep(0.001)\n"
    )
    stress.search(write("late.py", source), runs=24).assert_found("crash", "no-gil")
    stress.search(write("drains.py", source + "library.drain()\n"), runs=24).assert_clean(24)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_daemon_whose_work_had_not_begun_in_run_1(stress, seed):
    stress.search(CASES / "daemon-stdout/natural.py", runs=12, seed=seed).assert_found("crash")


def test_a_failure_that_only_a_profile_has_met_is_reported(stress, toolchain):
    program = toolchain.program(PROGRAMS / "races/in_step.c", "-pthread")
    stress.search("--strategy", "pct", "--native-races", "off", "--", program, runs=9).assert_clean(9)
    stress.assert_replays(stress.search("--strategy", "pct", "--", program, runs=9).assert_found("crash"))


def test_work_in_new_code_beside_a_sleeper_does_not_make_steps_costly(stress, write):
    script = write(
        "straight.py",
        "import threading, time\nthreading.Thread(target=time.sleep, args=(60,), daemon=True).start()\n"
        + "sum(range(200000))\n" * 100
        + "raise ValueError\n",
    )
    failure = stress.search(script, runs=1).assert_found("exception")
    assert json.loads(Path(failure["replay"]).read_text())["world"]["step_cost"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_window_at_the_end_of_a_long_run(stress, python, seed):
    script = CASES / "event-clear/natural.py"
    stress.search("--python", python("3.13.0"), script, runs=400, seed=seed).assert_found("deadlock")


@pytest.mark.parametrize("name", ["system", "3.14"])
def test_a_survey_does_not_keep_objects_alive(stress, python, write, tmp_path, name):
    """A survey stops following a loop after a few rounds, when it may have an object in hand."""
    script = write(
        "dies.py",
        "import threading, weakref\n"
        "class Token: pass\n"
        "tokens, shared = [Token() for _ in range(8)], []\n"
        "def check(reference):\n"
        "    if reference() is not None:\n"
        "        open('kept', 'w').close()\n"
        "def hand_over():\n"
        "    return tokens[-1]\n"
        "def drop(last):\n"
        "    reference = weakref.ref(hand_over())\n"
        "    tokens.remove(tokens[-1] if last else hand_over())\n"
        "    check(reference)\n"
        "other = threading.Thread(target=shared.append, args=(1,))\n"
        "other.start()\n"
        "for count in range(7, -1, -1):\n"
        "    drop(count % 3 == 0)\n"
        "other.join()\n",
    )
    stress.search("--python", python(name), "--finalize", "never", script, runs=200).assert_clean(200)
    assert not (tmp_path / "kept").exists()

"""A program that does much before its first thread does that once for most runs, and nothing else changes."""

import json
import pathlib

import pytest

RUNS = 64

HEAVY_START = """
import os
import threading

with open("starts", "a") as file:
    file.write("x")
table = {str(number): [number] for number in range(20000)}
"""

TWO_THREADS = """
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""

HARMLESS = "def work():\n    assert table['7'] == [7]\n" + TWO_THREADS

RACE = (
    """
def has(key):
    return key in table

def remove(key):
    del table[key]

def work():
    if has("7"):
        remove("7")
"""
    + TWO_THREADS
)


def starts(folder):
    return len((folder / "starts").read_text())


def test_most_runs_start_at_the_first_thread(stress, write, tmp_path):
    ending = "assert threading.main_thread().native_id == os.getpid()\n"
    stress.search(write("script.py", HEAVY_START + HARMLESS + ending), runs=RUNS).assert_clean(RUNS)
    assert starts(tmp_path) == 8 + 1 + 3  # the opening runs, the late snapshot, and runs 17, 33 and 49


@pytest.mark.parametrize(
    "script",
    [
        HEAVY_START.replace("20000", "10") + HARMLESS,
        HEAVY_START.replace("with open", "# gilstress: snapshot\nwith open") + HARMLESS,
        HEAVY_START + "os.close(os.pipe()[1])\n" + HARMLESS,
    ],
    ids=["nothing to save", "the user chose the place", "not forkable there"],
)
def test_all_runs_are_whole(stress, write, tmp_path, script):
    stress.search(write("script.py", script), runs=20).assert_clean(20)
    assert starts(tmp_path) >= 20  # A survey is one more.


def test_failure_of_a_late_run_replays(stress, write):
    only_late_runs = ["--shard", "10/16"]
    outcome = stress.search(*only_late_runs, write("script.py", HEAVY_START + RACE), runs=1600)
    failure = outcome.assert_found("exception")
    assert json.loads(pathlib.Path(failure["replay"]).read_text())["world"]["late_snapshot"] is True
    stress.assert_replays(failure)
    assert stress("replay", "--search", failure["replay"]).status == 1


@pytest.mark.parametrize(
    "before, after",
    [
        ("os.mkdir('work')\n", "os.rmdir('work')\n"),
        (
            "open('log', 'w').close()\n",
            "open('log', 'ab', 0).write(b'x')\nassert os.stat('log').st_size < 5\n",
        ),
    ],
    ids=["seen at once", "seen after some runs"],
)
def test_files_that_runs_would_share_are_no_false_alarm(stress, write, before, after):
    stress.search(write("script.py", HEAVY_START + before + HARMLESS + after), runs=30).assert_clean(30)

"""Correct programs that one of our fictions fails, and true failures that the controls must let stand."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .command import wait_until
from .settings import PROGRAMS, SEARCH_RUNS

TWO_THREADS = """
threads = [threading.Thread(target=work, args=(number,)) for number in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""

LOST_UPDATE = """
count = 0
def same(value):
    return value
def work(number):
    global count
    count = same(count) + 1
"""

DATABASE = """
import contextlib, sqlite3
def connect():
    return contextlib.closing(sqlite3.connect("app.db", timeout=30, isolation_level=None))
with connect() as database:
    database.executescript("drop table if exists jobs; create table jobs(id integer primary key)")
"""

UNIQUE_FOLDER = """
import os, threading, uuid
os.makedirs(os.path.join("results", uuid.uuid4().hex))
"""


def notes(outcome, kind):
    return [note["summary"] for note in outcome.target["notes"] if note["kind"] == kind]


def assert_cured(outcome, runs, words):
    outcome.assert_clean(runs)
    (note,) = notes(outcome, "setting")
    assert words in note
    assert words in " ".join(outcome.stdout.split())


def test_set_up_that_makes_a_database_gets_new_processes(stress, write):
    write("store.py", DATABASE)
    insert = """
import threading, store
def work(number):
    with store.connect() as database:
        database.execute("insert into jobs values(?)", (number,))
"""
    outcome = stress.search("--strict", write("main.py", insert + TWO_THREADS), runs=8)
    assert_cured(outcome, 8, "each run is now a new process")
    assert "IntegrityError" in notes(outcome, "setting")[0]


def test_a_race_is_still_found_in_the_setting_that_cures(stress, write):
    write("client.py", "import os\nMADE_IN = os.getpid()\n")
    head = "import os, threading, client\nassert client.MADE_IN == os.getpid()\n"
    script = write("main.py", head + LOST_UPDATE + TWO_THREADS + "assert count == 2, 'lost'\n")
    outcome = stress.search(script, runs=SEARCH_RUNS)
    failure = outcome.assert_found("exception")
    assert "lost" in failure["summary"]
    assert len(notes(outcome, "setting")) == 1
    assert json.loads(Path(failure["replay"]).read_text())["world"]["no_fork"] is True
    assert "lost" in stress("replay", "--search", failure["replay"]).failure["summary"]


def test_unique_names_survive_a_second_search(stress, write):
    script = write("main.py", UNIQUE_FOLDER)
    stress.search(script, runs=10).assert_clean(10)
    assert_cured(stress.search(script, runs=10), 10, "real entropy")


def test_a_race_beside_unique_names_is_confirmed(stress, write):
    script = write("main.py", UNIQUE_FOLDER + LOST_UPDATE + TWO_THREADS + "assert count == 2, 'lost'\n")
    failure = stress.search(script, runs=SEARCH_RUNS).assert_found("exception")
    assert "lost" in failure["summary"]
    stress.assert_replays(failure)


def test_a_failure_that_needs_certain_random_values_stands(stress, write):
    outcome = stress.search(write("main.py", "import os\nassert os.urandom(1)[0] % 8\n"), runs=200)
    stress.assert_replays(outcome.assert_found("exception"))
    assert notes(outcome, "setting") == []


def test_a_thread_runs_during_a_long_call_on_the_real_clock(stress, write):
    """The call must stay far under 2 s, after which the others go on beside it on any clock."""
    script = """
import hashlib, threading, time
ticks, done = 0, False
def tick():
    global ticks
    while not done:
        ticks += 1
        time.sleep(0.001)
ticker = threading.Thread(target=tick)
ticker.start()
before = ticks
hashlib.pbkdf2_hmac("sha256", b"a", b"b", 200000)
after, done = ticks, True
ticker.join()
assert after > before
"""
    assert_cured(stress.search(write("main.py", script), runs=5), 5, "the real clock")


def test_a_hang_that_ends_when_threads_are_released_is_none(stress, write):
    script = """
import json, time
end = time.monotonic() + 0.1
while time.monotonic() < end:
    json.dumps(list(range(3000)))
    time.sleep(1e-6)
"""
    outcome = stress.search("--timeout", 2, write("main.py", script), runs=2)
    assert_cured(outcome, 2, "the real clock")


def test_an_explicit_timeout_is_never_doubled(stress, write):
    # The count is outside the run, so that only the second of all runs is slow, and all from the sixth on.
    script = """
import os, subprocess
with open("count", "a+") as file:
    file.write("x")
    file.flush()
    made = os.path.getsize("count")
if made == 2 or made > 5:
    subprocess.run(["sleep", "3"])
"""
    outcome = stress.search("--timeout", 2, write("main.py", script), runs=10)
    assert "ended in time" in notes(outcome, "dismissed")[0]
    assert "after 2 s" in outcome.assert_found("hang")["summary"]


def test_a_wake_up_that_passes_no_wrapper_is_no_deadlock(stress, toolchain):
    outcome = stress.search("--", toolchain.program(PROGRAMS / "controls/inline_wake.c"), runs=50)
    assert_cured(outcome, 50, "passed none of our wrappers")


def test_what_only_our_scheduler_breaks_is_searched_in_chaos_mode(stress, write):
    script = write("main.py", "import os\nassert os.cpu_count() != 1000\n")
    assert_cured(stress.search("--cpus", 1000, script, runs=5), 5, "chaos mode")
    stress.search("--cpus", 1000, "--mode", "controlled", script, runs=5).assert_refused(125, "not counted")


def test_runs_that_trip_over_each_other_are_made_one_at_a_time(stress, write):
    script = """
import os, subprocess
os.mkdir("work")
try:
    subprocess.run(["sleep", "0.02"])
finally:
    os.rmdir("work")
"""
    assert_cured(stress.search(write("main.py", script), runs=20, jobs=2), 20, "one at a time")


def test_a_program_that_cannot_run_twice_is_not_called_buggy(stress, write):
    outcome = stress.search(write("main.py", "import os\nos.mkdir('work')\n"), runs=10)
    outcome.assert_refused(125, "FileExistsError", "leaves something behind")
    assert outcome.target["failures"] == []


OTHER_TIMEOUTS = """import gc, threading
answered, done = threading.Lock(), threading.Event()
def beat():
    while not done.wait(0.003):
        pass
def answer():
    for _ in range(20):
        with threading.Lock():
            pass
    answered.release()
answered.acquire()
threading.Thread(target=beat, daemon=True).start()
threading.Thread(target=answer).start()
in_time = answered.acquire(timeout=0.02)
gc.collect()  # A free-threaded build stops the other threads, and polls meanwhile.
assert in_time
"""


@pytest.mark.parametrize("name", ["system", "3.14t"])
def test_other_timeouts_are_not_blamed(stress, python, write, name):
    arguments = "--python", python(name), "--finalize", "never", write("main.py", OTHER_TIMEOUTS)
    failure = stress.search(*arguments, runs=SEARCH_RUNS).assert_found("exception")
    assert "own timeout at main.py:14 in <module> expire" in failure["cause"]


def test_two_timeouts_that_may_have_mattered_are_both_named(stress, write):
    script = """import threading
first, second = threading.Lock(), threading.Lock()
first.acquire(), second.acquire()
threading.Thread(target=first.release).start()
second.acquire(timeout=0.001)
in_time = first.acquire(timeout=0.02)
assert in_time
"""
    failure = stress.search(write("main.py", script), runs=SEARCH_RUNS).assert_found("exception")
    assert "at main.py:5 in <module> or at main.py:6 in <module> expire" in failure["cause"]


@pytest.mark.parametrize("name", ["system", "3.14t"])
def test_a_short_timeout_of_an_event_loop_is_named(stress, python, write, name):
    script = """import asyncio
async def main():
    async with asyncio.timeout(0.04):
        await asyncio.to_thread(int)
asyncio.run(main())
"""
    arguments = "--python", python(name), write("main.py", script)
    failure = stress.search(*arguments, runs=SEARCH_RUNS).assert_found("exception")
    for said in failure, stress("replay", failure["replay"]).failure:
        assert "timeout at main.py:3 in main" in said["cause"]
        assert "--max-stall" in said["cause"]
    stress.search("--max-stall", 20, *arguments, runs=100).assert_clean(100)


def test_a_race_beside_a_timeout_is_not_blamed_on_it(stress, write):
    poll = "import threading\nthreading.Thread(target=threading.Event().wait, args=(0.001,)).start()\n"
    script = write("main.py", poll + LOST_UPDATE + TWO_THREADS + "assert count == 2\n")
    failure = stress.search("--strategy", "starve", script, runs=SEARCH_RUNS).assert_found("exception")
    assert "timeout" not in failure["summary"] + (failure["cause"] or "")


@pytest.mark.parametrize(
    "wait", ["thread.join()", "threading.Event().wait()", "while True: time.sleep(0.01)"]
)
def test_the_program_unwinds_after_a_workers_exception(stress, write, tmp_path, wait):
    script = f"""
import atexit, os, threading, time
os.mkdir("work")
os.mkdir("more")
atexit.register(os.rmdir, "more")
try:
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    {wait}
finally:
    os.rmdir("work")
"""
    failure = stress.search(write("main.py", script), runs=10).assert_found("exception")
    assert "ZeroDivisionError" in failure["summary"]
    assert not (tmp_path / "work").exists()
    assert not (tmp_path / "more").exists()


def test_keep_going_saves_each_replay_when_it_is_found(stress, write, tmp_path):
    script = write("main.py", "import threading\n" + LOST_UPDATE + TWO_THREADS + "assert count == 2\n")
    search = stress.start("--keep-going", "--time", 600, "--jobs", 1, script)
    try:
        assert wait_until(lambda: list(tmp_path.glob("call-1/out/*.replay.json")))
    finally:
        search.process.kill()
        search.process.wait()
    (replay,) = tmp_path.glob("call-1/out/*.replay.json")
    assert stress("replay", replay).status == 1


def test_a_go_library_runs(stress, write, tmp_path):
    if not shutil.which("go"):
        pytest.skip("no go")
    environment = {**os.environ, "GOCACHE": str(tmp_path / "cache"), "GOPATH": str(tmp_path / "go")}
    source = PROGRAMS / "native/goroutines.go"
    subprocess.run(
        ["go", "build", "-buildmode=c-shared", "-o", tmp_path / "libgo.so", source],
        env=environment,
        check=True,
    )
    script = write("main.py", "import ctypes\nassert ctypes.CDLL('./libgo.so').SumOfDepths() == 120\n")
    outcome = stress.search(script, runs=10)
    outcome.assert_clean(10)
    assert notes(outcome, "setting") == []
    assert notes(outcome, "control-lost")


SQLITE_JOB = """
import concurrent.futures, sqlite3, threading
connections = []
def job():
    connections.append(sqlite3.connect(":memory:", check_same_thread=False))
    connections[0].create_function("twice", 1, lambda value: 2 * value)
"""


@pytest.mark.parametrize(
    "order",
    [
        "worker = threading.Thread(target=job)\nworker.start()\nworker.join()\n",
        "concurrent.futures.ThreadPoolExecutor().submit(job).result()\n",
    ],
)
def test_lock_orders_that_cannot_overlap_give_no_warning(stress, write, order):
    outcome = stress.search(
        "--strict", write("main.py", SQLITE_JOB + order + "connections[0].close()\n"), runs=50
    )
    outcome.assert_clean(50)
    assert outcome.target["warnings"] == []


def test_clean_says_when_few_runs_were_made(stress, write):
    script = write("main.py", "import threading\n" + LOST_UPDATE + TWO_THREADS)
    assert "Only 3 runs" in notes(stress.search(script, runs=3), "few-runs")[0]
    assert stress.search(script, runs=30).target["notes"] == []


WRITES_JOURNAL = "import journal\nprint(file=journal.file, flush=True)\n"


@pytest.mark.parametrize("mode", ["controlled", "chaos"])
def test_cold_runs_name_their_cause(stress, write, mode):
    write("journal.py", "file = open('journal.txt', 'w+')\n")
    outcome = stress.search("--mode", mode, write("main.py", WRITES_JOURNAL), runs=2)
    (note,) = notes(outcome, "cold")
    assert "journal.txt" in note
    assert "journal.txt" in outcome.target["why_cold"]


def test_a_thread_that_makes_chaos_runs_cold_is_named(stress, write):
    write(
        "pool.py", "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    (note,) = notes(stress.search("--mode", "chaos", write("main.py", "import pool\n"), runs=2), "cold")
    assert "a thread" in note
    assert "python" in note

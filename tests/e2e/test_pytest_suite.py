"""`pytest --stress` on a whole suite: the plain run, triage, and the search under one budget.

A search that is to find something gets a budget that it never reaches: it ends when its tests have failed.
"""

import json
import signal

import pytest

from .command import wait_until
from .suite import LAZY_CLASS

AMPLE = "--stress-budget=600"
NONE_LEFT = "--stress-budget=0.001"

THREADS = f"""
import threading, time, pytest

def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
{LAZY_CLASS}
def race():
    lazy = Lazy()
    together(lazy.get, lazy.get)
    assert lazy.made == 1
"""

SOFT_CHECKS = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.when == "call" and getattr(item, "soft", None):
        report.outcome, report.longrepr = "failed", item.soft
"""

FAIL_PLAINLY = """
import pytest

def test_soft(request): request.node.soft = "a soft check failed"

@pytest.mark.filterwarnings("error")
def test_unclosed_file(): open(__file__)
"""

DIE = """
import ctypes, os, threading

seen = []
def test_before(): seen.append(1)
def test_crash(): ctypes.string_at(0)
def test_deadlock():
    lock = threading.Lock()
    with lock, lock: pass
def test_after(): assert seen == [1]
"""


def test_triage_and_outcomes_come_from_the_plain_run(suite):
    suite.write("conftest.py", SOFT_CHECKS)
    suite.write("test_failing.py", FAIL_PLAINLY)
    suite.write(
        "test_it.py",
        THREADS
        + """
import ctypes, subprocess, gilstress

class Cycle:
    def __init__(self): self.me = self
    def __del__(self): pass

def test_python_thread(): together(int)
def test_native_thread():
    libc, handle = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(handle), None, libc.getpid, None)
    libc.pthread_join(handle, None)
def test_process(): subprocess.run("true")
def test_finalizer(): Cycle()
def test_serial(): assert not gilstress.active()
def test_skips(): pytest.skip()
""",
    )
    session = suite("--stress", NONE_LEFT)
    assert "2 failed, 5 passed, 1 skipped" in session.output
    assert session.unsearched.pop("test_serial").startswith("nothing to search")
    assert session.unsearched == {
        **dict.fromkeys(("test_soft", "test_unclosed_file"), "failed plainly"),
        **dict.fromkeys(
            ("test_python_thread", "test_native_thread", "test_process", "test_finalizer"),
            "the budget ended first",
        ),
    }
    assert "4 tests not searched: the budget ended first" in session.output


def test_the_timer_thread_of_a_plugin_is_not_the_tests(suite):
    body = "@pytest.mark.parametrize('n', range(50))\ndef test_serial(n): time.sleep(0.001)\n"
    suite.write("test_it.py", THREADS + body + "def test_thread(): together(int)\n")
    session = suite("--stress", NONE_LEFT, "--override-ini=faulthandler_timeout=90")
    assert "50 tests not searched: nothing to search" in session.output
    assert session.unsearched["test_thread"] == "the budget ended first"


def test_a_race_is_found_behind_an_earlier_test(suite):
    suite.write(
        "test_it.py",
        THREADS
        + """
ready = []
def test_prepares(): ready.append(1)
def test_left_out(): open("ran", "w").close()

def test_race(monkeypatch):
    assert ready
    lazy = Lazy()
    def work():
        for _ in range(30): Lazy().get()
        lazy.get()
    thread = threading.Thread(target=work)
    thread.start()
    work()
    thread.join()
    assert lazy.made == 1
""",
    )
    session = suite("--stress", AMPLE, "--stress-finalize=never", "-k", "not left_out")
    assert not (suite.folder / "ran").exists()
    failure = session.failure("test_race")
    assert failure["confirmed"] and not failure["unstressed"] and "assert 2 == 1" in failure["summary"]
    assert failure["first_run"] == 2  # Its own pytest was handed the schedule that failed in the series.
    assert "The earlier tests of its file ran first" in session.output
    assert session.outcomes["test_prepares"] == "passed"
    assert list(suite.temporary.iterdir()) == []


def test_a_crash_fails_only_its_test(suite):
    suite.write("test_a.py", "def test_once(): open('once', 'x').close()\ndef test_fails(): 1 / 0\n")
    suite.write("test_b.py", DIE)
    session = suite("--stress", "-k", "not deadlock")
    assert session.failure("test_crash")["kind"] == "crash"
    assert "2 failed, 3 passed" in session.output
    assert list(suite.temporary.iterdir()) == []


def test_interrupt_in_the_search_leaves_nothing(suite):
    body = """
import gilstress

def test_it():
    together(int)
    if gilstress.active(): open("started", "a").close()
"""
    suite.write("test_it.py", THREADS + body)
    process = suite.start("--stress", AMPLE)
    assert wait_until((suite.folder / "started").exists)
    process.send_signal(signal.SIGINT)
    assert suite.finish(process).status == pytest.ExitCode.INTERRUPTED
    assert list(suite.temporary.iterdir()) == []


def test_a_marked_test_runs_plainly_where_gilstress_cannot(suite):
    suite.write(
        "conftest.py",
        "import platform, sys\nplatform.machine = lambda: 'riscv64'\n"
        "sys.modules.update(fcntl=None, resource=None)\n",
    )
    suite.write(
        "test_it.py",
        "import gilstress, pytest\ndef test_plain(): pass\n@pytest.mark.stress(threads=2)\n"
        "def test_it(tmp_path): assert not gilstress.active()\n",
    )
    session = suite(GILSTRESS_COMMAND="missing")
    assert session.outcomes == {"test_plain": "passed", "test_it": "passed"}
    assert "ran plainly, without stress: gilstress needs Linux on x86-64" in session.output


def test_wrong_budget_and_series_by_hand(suite, stress):
    assert "--stress-budget: takes a number above 0" in suite("--stress", "--stress-budget=0").output
    assert "--stress-shard takes I/N" in suite("--stress", "--stress-shard=3/2").output
    assert stress("pytest-series").status == 2


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_deaths_and_races_with_and_without_xdist(suite, workers):
    suite.write("test_a.py", THREADS + "def test_race(): race()\n")
    suite.write("test_b.py", DIE.replace("assert seen == [1]", "pass") if workers else DIE)
    session = suite("--stress", AMPLE, f"--numprocesses={workers}")
    kinds = {name: session.failure(name)["kind"] for name in session.messages}
    assert kinds == {"test_race": "exception", "test_crash": "crash", "test_deadlock": "deadlock"}
    assert "3 failed, 2 passed" in session.output


@pytest.mark.slow
def test_a_file_that_runs_leave_behind_fails_no_test(suite):
    body = """
def test_it():
    together(int)
    with open("count", "a") as file:
        file.write("x")
        assert file.tell() < 6
"""
    suite.write("test_it.py", THREADS + body)
    session = suite("--stress", AMPLE)
    assert session.status == 0 and "leave behind" in session.unsearched["test_it"]


@pytest.mark.slow
def test_fixtures_delays_and_the_cache(suite):
    suite.write(
        "test_it.py",
        THREADS
        + """
import os, subprocess

@pytest.fixture(scope="session")
def lock_file():
    open("lock", "x").close()
    with open("log", "a") as file: print("set-up", file=file)
    yield
    os.remove("lock")

def test_wide(lock_file, tmp_path):
    together(int, int)
    (tmp_path / "new").mkdir()
    assert os.path.exists("lock")

def test_counts_on_a_sleep(lock_file):
    done = []
    thread = threading.Thread(target=lambda: [time.sleep(0.001), done.append(1)])
    thread.start()
    time.sleep(0.09)
    assert done
    thread.join()
""",
    )

    def turns():
        (file,) = suite.folder.glob(".pytest_cache/v/gilstress/tried-*")
        return json.loads(file.read_bytes())["test_it.py::test_wide"][1]

    session = suite("--stress", "--stress-budget=20")
    assert session.status == 0 and session.targets["test_wide"]["runs"] > 1
    assert "delayed past a sleep or a timeout" in session.output
    assert (suite.folder / "log").read_text().count("set-up") == 2  # plainly, and for the search
    assert not (suite.folder / "lock").exists()
    first = turns()
    session = suite("--stress", "--stress-budget=20", "--stress-max-stall=100")
    assert session.failure("test_counts_on_a_sleep")["confirmed"]
    assert turns() > first


@pytest.mark.slow
def test_a_search_of_each_test_has_pytests_outcomes_too(suite):
    suite.write("conftest.py", SOFT_CHECKS)
    suite.write(
        "test_it.py", FAIL_PLAINLY + "seen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert seen\n"
    )
    session = suite("--stress", "--stress-runs=2", "-p", "no:cacheprovider", "--strict-config")
    assert set(session.messages) == {"test_soft", "test_unclosed_file"}
    session.assert_clean("test_b", 2)

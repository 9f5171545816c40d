"""The pytest plugin: what it stresses, and how a search becomes a test's outcome."""

import json
import re
import shlex
import signal
import subprocess

import pytest

from .command import wait_until
from .suite import LAZY_CLASS, plugin_environment

RACE = f"""
import pytest
{LAZY_CLASS}
@pytest.fixture
def cache():
    return Lazy()
"""


def test_it_is_inert_until_asked(suite):
    suite.write("pytest.ini", "[pytest]\nmarkers = stress: this project's own long tests\n")
    suite.write(
        "test_it.py",
        """
import gilstress, pytest

def test_plain(): assert not gilstress.active()

@pytest.mark.stress
def test_own_marker(): assert not gilstress.active()

@pytest.mark.no_stress
@pytest.mark.stress(runs=1)
def test_opted_out(): assert not gilstress.active()
""",
    )
    session = suite("--stress-runs=1", "--strict-markers", GILSTRESS_COMMAND="missing")
    assert (session.status, len(session.outcomes), session.targets) == (0, 3, {})
    assert "= gilstress =" not in session.output
    assert suite("--stress", "--no-stress", GILSTRESS_COMMAND="missing").status == 0
    assert (
        "GILSTRESS_COMMAND is missing"
        in suite("--stress", GILSTRESS_COMMAND="missing").messages["test_plain"]
    )


def test_each_failure_fails_only_its_test(suite):
    suite.write(
        "test_it.py",
        RACE
        + """
import ctypes, threading

@pytest.mark.stress(threads=2, runs=500, html=True, trace=True)
def test_race(cache):
    print("from the failed run")
    cache.get()
    assert cache.made == 1

def test_segfault(): ctypes.string_at(0)

def test_deadlock():
    lock = threading.Lock()
    with lock, lock: pass

def test_thread_dies():
    def work(): raise KeyError("]]></failure> \\x1b[2J")
    threading.Thread(target=work).start()

def test_after(): pass

def test_not_selected(): assert False
""",
    )
    session = suite("--stress", "--stress-runs=3", "-k", "not selected")
    assert session.status == 1
    kinds = {name: session.failure(name)["kind"] for name in session.messages}
    assert kinds == {
        "test_race": "exception",
        "test_segfault": "crash",
        "test_deadlock": "deadlock",
        "test_thread_dies": "exception",
    }
    session.assert_clean("test_after", 3)
    assert "KeyError" in session.messages["test_thread_dies"]
    assert "pytest_pyfunc_call" not in session.output
    assert re.search("Captured stdout call -+\n[^-]*from the failed run", session.output)

    race, message = session.failure("test_race"), session.messages["test_race"]
    assert race["confirmed"] and not race["unstressed"]
    assert "assert 2 == 1" in message and "in make" in message
    folder = (suite.folder / race["replay"]).parent
    assert "test_it.py::test_race" in (folder / "report.html").read_text(encoding="utf-8")
    assert json.loads((folder / "trace.json").read_bytes())["traceEvents"]
    command = shlex.split(re.search(r"Replay  (.*?)   \(", message)[1])
    environment = plugin_environment(PYTHONPATH="", PYTEST_PLUGINS="")
    replay = subprocess.run(command, cwd=suite.folder, env=environment, capture_output=True, text=True)
    assert replay.returncode == 1
    assert race["signature"] in replay.stdout and "diverged" not in replay.stdout


def test_outcomes_and_ids_are_pytests_own(suite):
    suite.write(
        "sub dir/test_it.py",
        """
import unittest, threading, warnings
import gilstress, pytest

@pytest.mark.parametrize("text", ["a::b [é] $(x) 'y' --z"])
def test_id(text):
    assert gilstress.active()
    with pytest.raises(KeyError), pytest.warns(UserWarning):
        warnings.warn(text)
        {}[text]

def test_skips(): pytest.skip("not today")

@pytest.mark.xfail(raises=KeyError, reason="known")
def test_xfails(): {}[1]

@pytest.mark.xfail(strict=True)
def test_passes_strictly(): pass

@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_thread_dies_on_purpose():
    threading.Thread(target=lambda: 1 / 0).start()

@pytest.mark.stress(threads=2)
class Case(unittest.TestCase):
    def setUp(self): self.seen = []
    def tearDown(self): self.assertEqual(len(self.seen), 2)
    def test_unit(self): self.seen.append(1)
    def test_unit_fails(self): self.fail("on purpose")
""",
    )
    session = suite("--stress", "--stress-runs=2", "--stress-finalize=never", "--numprocesses=2")
    with_id = next(name for name in session.outcomes if name.startswith("test_id["))
    for name in with_id, "test_thread_dies_on_purpose", "test_unit":
        session.assert_clean(name, 2)
        assert session.targets[name]["finalized_runs"] == 0
    assert "not today" in session.messages["test_skips"]
    assert "XPASS(strict)" in session.messages["test_passes_strictly"]
    assert "on purpose" in session.failure("test_unit_fails")["summary"]
    assert "2 failed, 3 passed, 1 skipped, 1 xfailed" in session.output


def test_threads_follow_pytest_run_parallel(suite):
    suite.write(
        "test_it.py",
        """
import threading, pytest

@pytest.fixture
def all_three():
    seen = []
    yield threading.Barrier(3), seen
    assert sorted(seen) == [0, 1, 2]

def test_at_once(all_three, thread_index, num_parallel_threads, tmp_path):
    assert num_parallel_threads == 3
    (tmp_path / "mine").mkdir()
    all_three[0].wait()
    all_three[1].append(thread_index)

def test_unsafe_fixture(capsys):
    print("once")
    assert capsys.readouterr().out == "once\\n"

def helper():
    with pytest.warns(UserWarning):
        __import__("warnings").warn("careful")

def test_unsafe_call(): helper()
""",
    )
    session = suite("--stress", "--stress-threads=3", "--stress-runs=4", "--stress-finalize=never")
    assert {name: target["threads"] for name, target in session.targets.items()} == {
        "test_at_once": 4,
        "test_unsafe_fixture": 1,
        "test_unsafe_call": 1,
    }
    assert session.status == 0
    assert "one thread, because it uses capsys" in session.output


def test_options_of_the_command_and_of_the_project(suite):
    suite.write("pytest.ini", "[pytest]\naddopts = --strict-markers\nfilterwarnings = error:an error\n")
    suite.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--colour')\n")
    suite.write(
        "test_it.py",
        """
import os, sys, warnings, pytest

def test_project(request):
    assert request.config.getoption("colour") == "green"
    with pytest.raises(UserWarning): warnings.warn("an error here")

class Bomb:
    def __del__(self, abort=os.abort): abort()

@pytest.mark.stress(finalize="always", expect="failure", runs=1)
def test_exit(): sys.bomb = Bomb()

@pytest.mark.stress(ignore="exception:KeyError:test_it:test_known")
def test_known(): {}[1]
""",
    )
    session = suite("--stress", "--stress-runs=2", "--stress-finalize=never", PYTEST_ADDOPTS="--colour=green")
    assert session.status == 0
    session.assert_clean("test_project", 2)
    assert session.targets["test_exit"]["failures"][0]["phase"] == "Py_Finalize"
    assert "Ignored: exception:KeyError" in session.output


def test_a_test_that_needs_the_real_clock_gets_it(suite):
    suite.write(
        "test_it.py",
        """
import time

def uptime():
    with open("/proc/uptime") as file:
        return float(file.read().split()[0])

def test_it():
    for _ in range(3):
        before = uptime()
        time.sleep(0.1)
        assert uptime() - before > 0.08
""",
    )
    session = suite("--stress", "--stress-runs=1", "--stress-finalize=never")
    session.assert_clean("test_it", 1)
    assert "the real clock" in " ".join(session.output.split())
    assert not list(suite.folder.glob("stress-out/*"))


def test_coverage_sees_a_clean_body_and_a_crash_stays_outside(suite):
    if subprocess.run([suite.python, "-c", "import pytest_cov"], capture_output=True).returncode:
        pytest.skip("no pytest-cov")
    suite.write("library.py", "def used():\n    return 1\n\ndef unused():\n    return 2\n")
    suite.write(
        "test_it.py",
        """
import ctypes, sys, gilstress, library, pytest

def test_crash(): ctypes.string_at(0)

@pytest.mark.stress(threads=2)
def test_clean(thread_index):
    assert not (gilstress.active() and sys.gettrace())
    library.used()
""",
    )
    session = suite("--stress", "--stress-runs=2", "--cov=library", "--cov-report=term-missing")
    assert session.failure("test_crash")["kind"] == "crash"
    session.assert_clean("test_clean", 2)
    assert re.search(r"library.py +4 +1 +75% +5\n", session.output)


def test_pinned_replay_serves_another_checkout_with_lines_moved(suite):
    body = "def test_race(cache):\n    cache.get()\n    assert cache.made == 1\n"
    suite.write("test_old.py", RACE + body)
    found = suite("--stress", "--stress-threads=2", "--stress-runs=500").failure("test_race")
    replay = json.loads((suite.folder / found["replay"]).read_bytes())
    replay["target"].update(directory="/", python="/bin/false", environment=["PYTHONHOME=/elsewhere"])
    suite.write("tests/race.json", json.dumps(replay))
    (suite.folder / "test_old.py").unlink()

    pinned = "\n\n" + RACE + "@pytest.mark.stress(replay='race.json', runs=30)\n" + body
    suite.write("tests/test_new.py", pinned)
    assert suite().failure("test_race")["first_run"] <= 2
    locked = "    lock = __import__('threading').Lock()\n    def get(self):\n      with self.lock:\n"
    suite.write("tests/test_new.py", pinned.replace("    def get(self):\n", locked))
    suite().assert_clean("test_race", 30)


def test_wrong_input_is_an_error_of_its_test(suite):
    suite.write("torn.json", '{"format": 1, "ty')
    suite.write("other.json", "[]")
    target = {"words": ["a.py"], "snapshot": "auto"}
    suite.write("empty.json", json.dumps({"type": "gilstress-replay", "format": 1, "target": target}))
    expected = {
        "runs=0": "'runs' takes a whole number from 1, not 0",
        "rnus=5": "has no keyword 'rnus'",
        "100": "keywords only",
        "finalize='maybe'": "one of always, auto, never",
        "shard='3/2'": "--shard takes",
        "replay='gone.json'": "gone.json: No such file",
        "replay='torn.json'": "torn.json is damaged",
        "replay='other.json'": "other.json is not a gilstress replay",
        "replay='empty.json'": "projé/empty.json is damaged",
    }
    tests = (
        f"@pytest.mark.stress({given})\ndef test_{index}(): pass\n" for index, given in enumerate(expected)
    )
    suite.write("test_it.py", "import pytest\n" + "".join(tests))
    session = suite()
    for index, words in enumerate(expected.values()):
        assert words in session.messages[f"test_{index}"]
    refused = suite("--stress-time=soon")
    assert refused.status == pytest.ExitCode.USAGE_ERROR
    assert "--stress-time: takes a number above 0" in refused.output


def test_interrupt_leaves_nothing(suite):
    suite.write(
        "test_it.py", "def test_long(tmp_path): open('started', 'a').close()\ndef test_next(): pass\n"
    )
    process = suite.start("--stress", "--stress-time=1000")
    assert wait_until((suite.folder / "started").exists)
    process.send_signal(signal.SIGINT)
    session = suite.finish(process)
    assert session.status == pytest.ExitCode.INTERRUPTED
    assert "test_next" not in session.outcomes
    assert list(suite.temporary.iterdir()) == []

"""The pytest plugin: fixtures are set up once where that is sound, and runs are independent."""

QUICKLY = ("--stress", "--stress-runs=5", "--stress-finalize=never")


def test_fixtures_come_before_the_snapshot_and_each_run_has_its_own_copy(suite):
    suite.write(
        "test_it.py",
        """
import os, queue, threading, pytest

def log(word):
    with open(os.path.join(os.path.dirname(__file__), "log"), "a") as file:
        print(word, file=file)

@pytest.fixture(scope="session")
def worker():
    log("set-up")
    jobs = queue.Queue()
    thread = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)])
    thread.start()
    yield jobs
    jobs.put(None)
    thread.join()

@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("folder/inner")
    for name in "changed", "removed", "folder/inner/moved":
        (tmp_path / name).write_text("first")
    os.symlink("changed", "link")
    return tmp_path

def test_it(worker, files, capsys):
    done = threading.Event()
    worker.put(done.set)
    assert done.wait(5)
    assert sorted(os.listdir()) == ["changed", "folder", "link", "removed"]
    assert {(files / name).read_text() for name in ("link", "removed", "folder/inner/moved")} == {"first"}
    (files / "changed").write_text("later")
    os.rename("folder/inner", "new")
    os.remove("removed")
    os.remove("link")
    os.mkdir("link")
    print("said")
    assert capsys.readouterr().out == "said\\n"
    log("body")
""",
    )
    session = suite(*QUICKLY)
    session.assert_clean("test_it", 5)
    log = (suite.folder / "log").read_text().split()
    # The command starts again once if the first process has filled a cache, and once to set its clock's pace.
    assert 1 <= log.count("set-up") <= 3 and log.count("body") == 4 + log.count("set-up")
    assert "Each run" not in session.output
    assert list(suite.temporary.iterdir()) == []


def test_fixtures_that_reach_outside_are_set_up_in_each_run(suite):
    suite.write(
        "test_it.py",
        """
import os, subprocess, pytest

@pytest.fixture(scope="session")
def lock_file():
    open("lock", "x").close()
    yield
    os.remove("lock")

@pytest.fixture(scope="module")
def server():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        yield process

@pytest.fixture
def ticket():
    open("ticket", "w").close()

@pytest.mark.no_stress
def test_plain_before(lock_file): pass

def test_file(lock_file): assert os.path.exists("lock")

def test_file_and_failure(lock_file): assert False

@pytest.mark.no_stress
def test_plain_after(lock_file): assert os.path.exists("lock")

def test_server(server):
    server.stdin.write(b"x")
    assert server.stdout.read(1) == b"x"

def test_capfd(capfd):
    os.write(1, b"raw")
    assert capfd.readouterr().out == "raw"

def test_body_uses_it_up(ticket): os.remove("ticket")
""",
    )
    session = suite(*QUICKLY)
    for name in "test_file", "test_server", "test_capfd", "test_body_uses_it_up":
        session.assert_clean(name, 5)
    assert list(session.messages) == ["test_file_and_failure"]
    assert session.failure("test_file_and_failure")["confirmed"]
    assert "from lock_file on, because it changes a file outside TMPDIR" in session.output
    assert "from server on, because it has a child process" in session.output
    assert not (suite.folder / "lock").exists()
    assert len(list(suite.folder.glob("stress-out/*/*.replay.json"))) == 1


def test_errors_of_fixtures_fail_the_test(suite):
    suite.write(
        "conftest.py",
        """
import threading, pytest

stop = threading.Event()
def pytest_sessionstart(): threading.Thread(target=stop.wait).start()
def pytest_sessionfinish(): stop.set()

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    setattr(item, "report_" + call.when, (yield).get_result())
""",
    )
    suite.write(
        "test_it.py",
        """
import pytest

@pytest.fixture
def checks_afterwards(request):
    yield
    assert not request.node.report_call.passed, "checked in teardown"

def test_teardown(checks_afterwards): pass

def test_missing(no_such_fixture): pass

def test_with_a_thread_of_the_session(): pass
""",
    )
    session = suite(*QUICKLY)
    assert "checked in teardown" in session.failure("test_teardown")["summary"]
    assert "fixture 'no_such_fixture' not found" in session.messages["test_missing"]
    session.assert_clean("test_with_a_thread_of_the_session", 5)

"""What runs once, before the snapshot, and what runs every time."""

import collections

import pytest

from .settings import PROGRAMS

RUNS = 60

TALLY = """
def mark(place):
    with open("marks", "a") as file:
        print(place, file=file)

mark("import")
"""

SCRIPT = """
import tally

tally.mark("early")
{comment}
tally.mark("late")
"""


@pytest.fixture
def repeated_places(stress, write, tmp_path):
    """Makes a campaign, and returns the places that all of its runs passed through."""
    write("tally.py", TALLY)

    def run(*arguments):
        stress.search(*arguments, runs=RUNS).assert_clean(RUNS)
        counts = collections.Counter((tmp_path / "marks").read_text().split())
        assert set(counts) == {"import", "early", "late"}
        return {place for place, count in counts.items() if count >= RUNS}

    return run


def test_snapshot_follows_the_leading_imports(repeated_places, write):
    assert repeated_places(write("script.py", SCRIPT.format(comment=""))) == {"early", "late"}


def test_comment_moves_the_snapshot(repeated_places, write):
    assert repeated_places(write("script.py", SCRIPT.format(comment="# gilstress: snapshot"))) == {"late"}


def test_comment_inside_a_string_moves_nothing(repeated_places, write):
    script = write("script.py", SCRIPT.format(comment='text = """\n# gilstress: snapshot\n"""'))
    assert repeated_places(script) == {"early", "late"}


def test_no_snapshot_repeats_everything(repeated_places, write):
    script = write("script.py", SCRIPT.format(comment="# gilstress: snapshot"))
    assert repeated_places("--no-snapshot", script) == {"import", "early", "late"}


def test_preload_imports_before_the_snapshot(repeated_places, write):
    write("script.py", SCRIPT.format(comment=""))
    assert repeated_places("--preload", "tally", "-m", "script") == {"early", "late"}


def test_runs_do_not_see_each_other(stress, write):
    script = write("script.py", "seen = []\n# gilstress: snapshot\nseen.append(1)\nassert seen == [1]\n")
    stress.search(script, runs=20).assert_clean(20)


def test_thread_started_before_the_snapshot_lives_in_every_run(stress, write):
    script = write(
        "script.py",
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(1)\n"
        "pool.submit(int).result()\n"
        "# gilstress: snapshot\n"
        "assert pool.submit(pow, 2, 5).result() == 32\n",
    )
    stress.search(script, runs=20).assert_clean(20)


def test_event_loop_and_pipe_are_made_anew_for_each_run(stress, write):
    script = write(
        "script.py",
        """
import asyncio, os, socket

loop = asyncio.new_event_loop()
loop.call_soon_threadsafe(int)
reader, writer = os.pipe()
duplicate = os.dup(writer)
os.write(writer, b"before")
os.set_blocking(reader, False)
near, far = socket.socketpair()
near.send(b"before")
# gilstress: snapshot
assert loop.run_until_complete(loop.run_in_executor(None, pow, 2, 5)) == 32
os.write(duplicate, b" after")
assert os.read(reader, 100) == b"before after" and not os.get_blocking(reader)
assert far.recv(100) == b"before" and not far.get_inheritable()
os.write(writer, b"left over")
near.send(b"left over")
far.shutdown(socket.SHUT_RDWR)
""",
    )
    outcome = stress.search(script, runs=10)
    outcome.assert_clean(10)
    assert outcome.target["why_cold"] is None


@pytest.mark.parametrize(
    "set_up", ["os.close(os.pipe()[1])", "ends = socket.socketpair(); ends[0].shutdown(socket.SHUT_WR)"]
)
def test_a_pair_that_cannot_be_made_anew_makes_runs_cold(stress, write, set_up):
    script = write("script.py", f"import os, socket\n{set_up}\n# gilstress: snapshot\n")
    assert "a pipe or socket is open" in stress.search(script, runs=1).target["why_cold"]


@pytest.mark.parametrize(
    ("set_up", "body", "is_cold"),
    [
        ("", "", False),
        ("", "file.seek(0); file.write(b'later')", True),
        ("", "fcntl.flock(file, fcntl.LOCK_EX)", True),
        ("fcntl.flock(file, fcntl.LOCK_EX)", "fcntl.flock(file, fcntl.LOCK_UN)", True),
    ],
    ids=["read", "written", "left locked", "locked in set-up"],
)
def test_open_file_allows_forks_until_it_is_changed(stress, write, set_up, body, is_cold):
    opening = "import fcntl\nfile = open('data', 'w+b', buffering=0)\nfile.write(b'first')\nfile.seek(0)\n"
    check = "assert file.read() == b'first'\n"
    script = write("script.py", f"{opening}{set_up}\n# gilstress: snapshot\n{check}{body}\n")
    outcome = stress.search(script, runs=4)
    outcome.assert_clean(4)
    assert ("open for reading and writing" in (outcome.target["why_cold"] or "")) == is_cold


def test_epoll_and_log_file_leave_runs_forked(stress, write):
    script = write(
        "script.py",
        "import select\n"
        "watcher, log = select.epoll(), open('log', 'a+')\n"
        "# gilstress: snapshot\n"
        "print(watcher.poll(0), file=log, flush=True)\n",
    )
    outcome = stress.search(script, runs=5)
    outcome.assert_clean(5)
    assert "cold" not in [note["kind"] for note in outcome.target["notes"]]


def test_a_thread_that_a_library_starts_past_the_wrappers_leaves_runs_forked(stress, write, toolchain):
    library = toolchain.library(PROGRAMS / "native/own_lookup.c")
    script = write("script.py", f"import ctypes\nctypes.CDLL({str(library)!r})\n# gilstress: snapshot\n")
    outcome = stress.search(script, runs=3)
    outcome.assert_clean(3)
    assert outcome.target["why_cold"] is None

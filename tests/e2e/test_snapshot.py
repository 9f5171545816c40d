"""What runs once, before the snapshot, and what runs every time."""

import collections

import pytest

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

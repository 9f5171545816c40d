"""Runaway programs are stopped, and a stopped campaign leaves nothing behind."""

import os
import signal
from pathlib import Path

import pytest

from .command import wait_until

# The leak ends by itself, so a broken limit fails the test and spares the machine.
LEAK = """
hoard = []
for _ in range(1000):
    hoard.append(b"x" * 1_000_000)
    sum(range(100_000))
"""

# After some quick runs, one starts a child and stays busy. Then it names its temporary folder in "stuck".
GETS_STUCK = """
import os, subprocess, sys

with open("runs", "a") as runs:
    runs.write(".")
if os.path.getsize("runs") > 40:
    child = subprocess.Popen([sys.executable, "-c", "while True: pass", __file__])
    with open(os.path.join(os.environ["TMPDIR"], "litter"), "w"), open("naming", "w") as file:
        file.write(os.environ["TMPDIR"])
    os.rename("naming", "stuck")
    while True:
        pass
"""


def test_endless_spin(stress, write):
    stress.search("--timeout", 1, write("script.py", "while True:\n    pass\n"), runs=20).assert_found("hang")


def test_endless_printing(stress, write):
    outcome = stress.search(
        "--timeout", 1, write("script.py", "while True:\n    print('x' * 999)\n"), runs=20
    )
    failure = outcome.assert_found("hang")
    kept = sum(path.stat().st_size for path in Path(failure["replay"]).parent.rglob("*"))
    assert len(outcome.output) < 1_000_000
    assert kept < 100_000_000


def test_leak(stress, write):
    outcome = stress.search("--max-memory", 100, "--timeout", 60, write("script.py", LEAK), runs=2)
    assert "memory" in outcome.assert_found("hang")["summary"]


@pytest.fixture
def stop_campaign(stress, write, tmp_path):
    """Signals a campaign in mid-run, checks that nothing of it remains, and returns its outcome."""

    def stop(number, send):
        scratch, stuck = tmp_path / "scratch", tmp_path / "stuck"
        scratch.mkdir()
        script = write("script.py", GETS_STUCK)
        campaign = stress.start(
            "--runs", 1000, "--jobs", 1, "--timeout", 600, script, env={"TMPDIR": scratch}
        )
        assert wait_until(stuck.exists)
        run_folder = Path(stuck.read_text())
        assert run_folder.is_dir()
        assert len(stress.survivors()) >= 2

        send(campaign.process.pid, number)
        outcome = campaign.finish()
        assert wait_until(lambda: not stress.survivors())
        assert wait_until(lambda: not run_folder.exists() and not os.listdir(scratch))
        return outcome

    return stop


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["supervisor", "group-as-from-a-terminal"])
def test_interrupt_writes_the_results_so_far(stop_campaign, send):
    outcome = stop_campaign(signal.SIGINT, send)
    assert outcome.status == 130
    assert 0 < outcome.target["runs"] < 1000
    assert outcome.target["failures"] == []


def test_killed_supervisor_leaves_nothing(stop_campaign):
    assert stop_campaign(signal.SIGKILL, os.kill).status == -signal.SIGKILL


def test_finished_campaign_leaves_nothing(stress, write, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    script = write("script.py", "import os, signal\nif os.fork() == 0:\n    signal.pause()\n")
    stress.search(script, runs=5, env={"TMPDIR": scratch}).assert_clean(5)
    assert wait_until(lambda: not stress.survivors() and not os.listdir(scratch))

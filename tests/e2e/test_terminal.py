"""What a person at a terminal sees: colour, progress, and what a clean campaign covered."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from .command import UNWANTED_VARIABLES
from .settings import CHECKOUT, PROGRAMS

GREEN, RED, ERASE = "\x1b[1;32m", "\x1b[1;31m", "\x1b[K"


def on_terminal(script, runs=1, columns=100, **variables):
    """All that a campaign writes to its terminal."""
    environment = {name: os.environ[name] for name in os.environ.keys() - UNWANTED_VARIABLES - {"NO_COLOR"}}
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    command = [CHECKOUT / "stress", "--jobs", "1", "--runs", str(runs), script.name]
    environment.update({"TERM": "xterm", **variables})
    with subprocess.Popen(command, cwd=script.parent, env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # the end reads as EIO
            for piece in iter(lambda: terminal.read(4096), b""):
                output += piece
    return output.decode()


def test_the_verdict_has_a_colour(write):
    assert f"{GREEN}clean\x1b[0m" in on_terminal(write("fine.py", "pass\n"))
    assert f"{RED}FAILED\x1b[0m" in on_terminal(write("fails.py", "1 / 0\n"))


@pytest.mark.parametrize(("variables", "escapes"), [({"NO_COLOR": "1"}, {ERASE}), ({"TERM": "dumb"}, set())])
def test_colour_can_be_refused(write, variables, escapes):
    output = on_terminal(write("fine.py", "pass\n"), **variables)
    assert "fine.py  clean" in output
    assert set(re.findall(r"\x1b\[[\d;]*\w", output)) == escapes


def test_progress_counts_on_one_line_and_is_gone_before_the_result(write):
    # Waiting for a child process takes real time, in which the line is drawn again.
    script = write("slow.py", "import os\nos.system('sleep 0.3')\n")
    progress, result = on_terminal(script, runs=3).rsplit(f"\r{ERASE}", 1)
    assert "\n" not in progress
    assert "slow.py  setting up  0 runs" in progress
    assert re.search(r"slow.py  searching  [12] runs?", progress)
    assert result.startswith("slow.py  ")


@pytest.mark.parametrize("columns", [40, 41])
def test_progress_fits_a_narrow_terminal_whatever_the_name(write, columns):
    progress = on_terminal(write(f"{'é' * 30}\n.py", "pass\n"), columns=columns).rsplit(f"\r{ERASE}", 1)[0]
    assert "\n" not in progress
    assert 0 < max(len(line) for line in progress.replace(ERASE, "").split("\r")) < columns


def test_a_clean_campaign_says_what_it_covered(stress):
    outcome = stress.search(PROGRAMS / "python" / "locked_check_then_act.py", runs=20)
    covered = "{schedules} distinct schedules, {threads} threads, {collection_sites} collection sites"
    assert outcome.target["schedules"] > 1
    assert "clean after 20 runs" in outcome.stdout
    assert covered.format(**outcome.target) in outcome.stdout
    assert "nothing to interleave" not in outcome.stdout
    assert not set(outcome.output) & {"\x1b", "\r"}


def test_it_says_when_there_was_nothing_to_interleave(stress, write):
    assert "There was nothing to interleave" in stress.search(write("alone.py", "pass\n"), runs=3).stdout

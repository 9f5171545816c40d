"""A full disk, a `ulimit` or a hostile file gives an error that names the cause, and no false verdict."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .command import Stress, Write
from .settings import CHECKOUT, PATIENCE
from .suite import Suite

STRESS = CHECKOUT / "stress"
SAMPLE_RESULT = CHECKOUT / "tests/samples/format-1.result.json"
FAILS = "raise KeyError('lost')\n"
MANY_THREADS = """
import threading
barrier = threading.Barrier(8)
for _ in range(8):
    threading.Thread(target=barrier.wait).start()
"""
UNUSED_USER = 54321  # the kernel counts a user's processes, and does not limit those of root
MODEST_KILOBYTES = 120_000


def in_shell(line: str, *words: object, **options: Any) -> subprocess.CompletedProcess[str]:
    """`line` is for bash, and refers to the words as "$@"."""
    command = ["bash", "-c", line, "-", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


@pytest.fixture
def command(stress: Stress) -> Path:
    """The supervisor itself, so that a limit does not fall on the shell script that builds it."""
    assert stress("--version").status == 0
    return CHECKOUT / "build/bin/gilstress"


@pytest.mark.parametrize("limit", ["-f 1000", "-n 12", "-v 300000"])
def test_limit_that_leaves_no_room(command: Path, write: Write, tmp_path: Path, limit: str) -> None:
    done = in_shell(f'ulimit {limit}; "$@"', command, "--runs", 3, write("v.py", MANY_THREADS), cwd=tmp_path)
    assert done.returncode == 125
    assert "ulimit {} is {}".format(*limit.split()) in done.stderr


@pytest.fixture
def public_copy(command: Path) -> Iterator[Path]:
    """An installation that any user can run, in a folder in which any user can write."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        shutil.copytree(command.parents[1] / "lib", Path(name, "lib"))
        Path(name, "bin").mkdir()
        shutil.copy(command, Path(name, "bin"))
        subprocess.run(["chmod", "-R", "a+rwX", name], check=True)
        yield Path(name)


@pytest.mark.parametrize("limit", [1, 2, 3, 8])
def test_limit_on_processes_is_no_bug(public_copy: Path, limit: int) -> None:
    (public_copy / "v.py").write_text(MANY_THREADS)
    user = {"user": UNUSED_USER + limit} if os.geteuid() == 0 else {}
    words = "bin/gilstress", "--runs", 3, "v.py"
    done = in_shell(f'ulimit -u {limit}; TMPDIR=. exec "$@"', *words, cwd=public_copy, **user)
    assert (done.returncode, done.stdout) == (125, "")
    assert f"ulimit -u is {limit}" in done.stderr


def test_jobs_fit_the_limit_on_descriptors(command: Path, write: Write, tmp_path: Path) -> None:
    words = "--runs", 20, write("v.py", MANY_THREADS)
    refused = in_shell('ulimit -n 200; "$@"', command, "--jobs", 64, *words, cwd=tmp_path)
    advice = re.search(r"ulimit -n is 200, .* or use --jobs (\d+)", refused.stderr)
    assert refused.returncode == 125
    assert advice
    assert in_shell('ulimit -n 200; "$@"', command, "--jobs", advice[1], *words, cwd=tmp_path).returncode == 0
    # With just enough for one job, that is the default, and it can confirm a failure.
    least = re.search(r"needs (\d+)", in_shell('ulimit -n 12; "$@"', command, *words, cwd=tmp_path).stderr)
    assert least
    found = in_shell(f'ulimit -n {least[1]}; "$@"', command, write("bad.py", FAILS), cwd=tmp_path)
    assert (found.returncode, found.stderr) == (1, "")
    assert "; confirmed" in found.stdout


def on_tiny_disk(command: Path, folder: Path, *words: object) -> subprocess.CompletedProcess[str]:
    """TMPDIR is the folder "disk", a file system of 64 kB that only this command sees."""
    (folder / "disk").mkdir()
    mounted = "unshare --mount sh -c 'mount -t tmpfs -o size=64k tmpfs disk && TMPDIR=disk exec \"$@\"' -"
    if in_shell(f"{mounted} true", cwd=folder).returncode:
        pytest.skip("no right to mount a file system")
    return in_shell(f'{mounted} "$@"', command, *words, cwd=folder)


def test_full_disk_is_no_bug(command: Path, write: Write, tmp_path: Path) -> None:
    script = write("v.py", "import tempfile\ntempfile.TemporaryFile().write(bytes(1000000))")
    done = on_tiny_disk(command, tmp_path, "--runs", 3, script)
    assert (done.returncode, done.stdout) == (125, "")
    assert "a full disk" in done.stderr


def test_replay_on_a_full_disk(command: Path, write: Write, tmp_path: Path) -> None:
    script = write("v.py", "import os\nos.system('cat /dev/zero >> disk/filler')\n" + FAILS)
    done = on_tiny_disk(command, tmp_path, "--runs", 1, "--out", "disk/out", script)
    assert done.returncode == 1
    assert re.search("cannot write disk/out/.*: No space left", done.stderr)
    assert "disk/out" not in done.stdout


def test_limit_on_addresses_is_no_bug(command: Path, write: Write, tmp_path: Path) -> None:
    done = in_shell('ulimit -v 2000000; "$@"', command, write("v.py", "bytes(3 << 30)"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert "ulimit -v is 2000000" in done.stderr


def test_program_that_is_out_of_memory_with_no_limit_has_failed(stress: Stress, write: Write) -> None:
    stress.search(write("v.py", "raise MemoryError"), runs=1).assert_found("exception")


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
def test_failed_write_to_standard_output(write: Write, tmp_path: Path, redirection: str) -> None:
    for words in ["--version"], ["list"], ["--runs", 1, "--json", "result.json", write("v.py", "")]:
        done = in_shell(f'"$@" {redirection}', STRESS, *words, cwd=tmp_path)
        assert done.returncode == 2
        assert "cannot write to standard output" in done.stderr
    assert json.loads((tmp_path / "result.json").read_text())["targets"][0]["runs"] == 1


def test_report_that_cannot_be_written(command: Path, stress: Stress, write: Write, tmp_path: Path) -> None:
    outcome = stress.search("--html", "/dev/full", write("v.py", ""), runs=1)
    outcome.assert_refused(2, "/dev/full", "No space left")
    assert outcome.target["runs"] == 1
    page = write("page.html", "the last one")
    done = in_shell('ulimit -f 1; "$@"', command, "merge", "--html", page, SAMPLE_RESULT)
    assert (done.returncode, page.read_text()) == (2, "the last one")
    assert "ulimit -f is 1" in done.stderr
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize(
    "words, status", [([], 1), (["--expect", "failure"], 2), (["fuzz", "--corpus=c"], 1)]
)
def test_replay_that_cannot_be_written_is_not_named(
    stress: Stress, write: Write, words: list[str], status: int
) -> None:
    """The program itself puts a file where the output folder should be, after we have checked for that."""
    script = write("v.py", "import os\nos.close(os.open('out', os.O_CREAT))\n" + FAILS)
    outcome = stress(*words, "--runs", 1, "--out", "out", "--html", "page.html", script)
    assert (outcome.status, outcome.failure["confirmed"]) == (status, True)
    assert [outcome.failure[field] for field in ("replay", "output", "input")] == [None] * 3
    assert "cannot write out/" in outcome.stderr
    assert "out/" not in outcome.stdout.replace(str(script), "")


def test_plugins_result_that_cannot_be_written(suite: Suite) -> None:
    suite.write("test_it.py", "def test_it(): pass\n")
    session = suite("--stress-json=/dev/full")
    assert session.status == pytest.ExitCode.USAGE_ERROR
    assert "cannot write /dev/full: No space left" in session.output


@pytest.mark.parametrize("value", ["{}", "[]", "0", '""', '{"a":{}}'])
@pytest.mark.parametrize(
    "words", [["replay", "x/scenario.json"], ["merge", "x/scenario.json"], ["list", "./x"]]
)
def test_many_tiny_values(command: Path, write: Write, tmp_path: Path, words: list[str], value: str) -> None:
    write("x/scenario.json", "[" + f"{value}," * (6_000_000 // (len(value) + 1)) + "0]")
    done = in_shell(f'ulimit -d {MODEST_KILOBYTES}; "$@"', command, *words, "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 2
    assert re.search("scenario.json has too many values.* the limit is", done.stderr)


def test_endless_file(command: Path) -> None:
    done = in_shell(f'ulimit -d {MODEST_KILOBYTES}; yes " " | "$@"', command, "merge", "/dev/stdin")
    assert done.returncode == 2
    assert "too large: the limit is 80 MB" in done.stderr

"""./stress fuzz on unchanged Atheris harnesses."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from .cases import ATHERIS, with_packages
from .interpreters import SYSTEM
from .settings import CHECKOUT, SEARCH_RUNS

HARNESS = CHECKOUT / "fuzz/harness.py"
MAGIC = b"\xc7\x2a\x91"
FRAME = """
import sys, threading
import atheris

@atheris.instrument_func
def TestOneInput(data):
{}

atheris.Setup(sys.argv, TestOneInput)
atheris.Fuzz()
"""


@pytest.fixture(scope="module")
def atheris():
    return with_packages(SYSTEM, "system", (ATHERIS,))


@pytest.fixture
def fuzz(stress, atheris):
    def run(*arguments, runs):
        options = "--corpus", "corpus", "--runs", runs, "--seed", 1, "--jobs", 1, "--finalize", "never"
        return stress("fuzz", *options, "--python", atheris, *arguments)

    return run


@pytest.fixture
def harness(write):
    return lambda *lines: write("fuzz_it.py", FRAME.format("\n".join("    " + line for line in lines)))


def plainly(python, *arguments, cwd):
    return subprocess.run(
        [python, *arguments], cwd=cwd, capture_output=True, encoding="utf-8", errors="replace"
    )


def test_a_bug_that_needs_an_input_and_a_preemption(fuzz, stress, atheris, tmp_path):
    failure = fuzz(HARNESS, runs=SEARCH_RUNS).assert_found("exception")
    assert failure["preemptions"] == 1 and failure["conflicts"][0]["what"] == "Sessions.open['guest']"
    assert Path(failure["input"]).read_bytes().startswith(MAGIC)
    stress.assert_replays(failure)
    assert "Executed" in plainly(atheris, HARNESS, failure["input"], cwd=tmp_path).stderr
    # With the input as its argument, the harness is a program for the ordinary search.
    stress.search("--python", atheris, HARNESS, failure["input"], runs=SEARCH_RUNS).assert_found("exception")


def test_its_twin_is_clean_and_the_corpus_stays_one_for_atheris(fuzz, write, tmp_path):
    old = write("corpus/old/seed é", MAGIC + b" and more")
    fuzz(HARNESS, "--fixed", runs=100).assert_clean(100)
    assert old.read_bytes() == MAGIC + b" and more"
    hidden = list((tmp_path / "corpus/.gilstress").iterdir())
    assert hidden and all(path.read_bytes().endswith(b"gsrule") for path in hidden)
    assert not any(
        path.read_bytes().endswith(b"gsrule") for path in tmp_path.glob("corpus/*") if path.is_file()
    )


def test_a_stored_input_is_run_whole(fuzz, harness, write, atheris, tmp_path):
    script = harness("assert len(data) != 9000 or hash(sum(data)) != 9000")
    stored = write("corpus/long", b"\1" * 9000)
    failure = fuzz(script, runs=4).assert_found("exception")
    assert Path(failure["input"]).read_bytes() == stored.read_bytes()
    assert "AssertionError" in plainly(atheris, script, failure["input"], cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "condition",
    [
        "data[:9] == b'\\x00a secret'",
        "int.from_bytes(data[4:8], 'big') == 0x5EC2E701",
        "atheris.FuzzedDataProvider(data).ConsumeUInt(4) == 0x5EC2E701",
        "len(data) == 777",
    ],
)
def test_comparisons_guide_the_data(fuzz, harness, condition):
    fuzz(harness(f"assert not ({condition})"), runs=1500).assert_found("exception")


def test_instrumentation_adds_no_window(fuzz, harness):
    """From 3.10, the interpreter cannot switch between this test and the deletion."""
    script = harness(
        "items = {1: 1}",
        "def take():",
        "    if 1 in items:",
        "        del items[1]",
        "threads = [threading.Thread(target=take) for _ in range(2)]",
        "[thread.start() for thread in threads], [thread.join() for thread in threads]",
    )
    fuzz(script, runs=200).assert_clean(200)


def test_a_stored_replay_with_data(stress, atheris, tmp_path):
    shutil.copytree(CHECKOUT / "tests/samples/harness", tmp_path, dirs_exist_ok=True)
    path = tmp_path / "format-2.replay.json"
    replay = json.loads(path.read_text())
    replay["target"].update(python=atheris, directory=str(tmp_path))
    path.write_text(json.dumps(replay))
    assert "b'open sesame" in stress("replay", path).failure["summary"]
    replay["run"]["fuzz_data"] = "not digits"
    path.write_text(json.dumps(replay))
    stress("replay", path).assert_refused(2, "damaged")


def test_without_atheris(stress):
    stress("fuzz", "--corpus", "corpus", HARNESS).assert_refused(125, "atheris")


@pytest.mark.parametrize("name", ["system", "3.12", "3.13"])
def test_instrumented_comparisons_keep_their_results(stress, python, write, name):
    script = write(
        "compares.py",
        "import atheris, sys\n"
        "def table(a, b):\n"
        "    return [a < b, a <= b, a == b, a != b, a > b, a >= b, 2 < a, a <= 2, 1 if a != b else 0]\n"
        "pairs = [(1, 2), (2, 2), (3, 2)]\n"
        "expected = [table(*pair) for pair in pairs]\n"
        "table = atheris.instrument_func(table)\n"
        "def check(data):\n"
        "    assert [table(*pair) for pair in pairs] == expected\n"
        "atheris.Setup(sys.argv, check)\n"
        "atheris.Fuzz()\n",
    )
    interpreter = with_packages(python(name), name, (ATHERIS,))
    stress.search("--python", interpreter, script, runs=2).assert_clean(2)

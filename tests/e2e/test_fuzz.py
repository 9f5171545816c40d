"""./stress fuzz, and the libFuzzer binaries as their users run them."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from .command import UNWANTED_VARIABLES, wait_until
from .settings import CHECKOUT, FULL, PATIENCE, PROGRAMS, SEARCH_RUNS

FUZZ = CHECKOUT / "fuzz"
PLANTED = FUZZ / "planted.py"
DEADLOCK = PROGRAMS / "python" / "bug_abba.py"
RULE = 8  # bytes


@pytest.fixture
def fuzz(stress, tmp_path):
    def run(*arguments, runs, corpus="corpus", seed=1, jobs=1):
        return stress(
            "fuzz", "--corpus", tmp_path / corpus, "--runs", runs, "--seed", seed, "--jobs", jobs, *arguments
        )

    return run


@pytest.fixture
def libfuzzer(tmp_path):
    """Runs fuzz/run in the test's folder, and returns its exit status and all that it printed."""

    def run(*arguments):
        done = subprocess.run(
            [str(word) for word in (FUZZ / "run", *arguments)],
            cwd=tmp_path,
            env={name: value for name, value in os.environ.items() if name not in UNWANTED_VARIABLES},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=PATIENCE,
        )
        print(done.stdout[-20000:])
        return done.returncode, done.stdout

    return run


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_deadlock_becomes_a_replay_and_an_input_that_crashes_the_binary(fuzz, stress, libfuzzer):
    found = fuzz("--finalize", "never", DEADLOCK, runs=SEARCH_RUNS, corpus="mon corpus é")
    failure = found.assert_found("deadlock")
    assert failure["explanation"]
    stress.assert_replays(failure)
    status, output = libfuzzer("schedule", failure["input"], "--", DEADLOCK)
    assert status != 0
    assert failure["signature"] in output and "confirmed" in output and "deadly signal" in output


def test_a_failure_at_exit_counts(fuzz, write):
    script = write(
        "late.py",
        "import os\nclass Late:\n    def __del__(self, abort=os.abort):\n        abort()\nlate = Late()\n",
    )
    assert fuzz(script, runs=50).assert_found("crash")["phase"] == "Py_Finalize"


def test_feedback_finds_the_planted_bug(fuzz, stress):
    failure = fuzz("--finalize", "never", PLANTED, runs=4 * SEARCH_RUNS).assert_found("exception")
    assert "the accounts add up to" in failure["summary"]
    stress.assert_replays(failure)


def test_a_seed_gives_the_same_corpus_and_only_feedback_gives_one(fuzz, tmp_path):
    for corpus, more in ("a", []), ("b", []), ("blind", ["--no-feedback"]):
        fuzz(*more, "--finalize", "never", PLANTED, "--fixed", runs=150, corpus=corpus).assert_clean(150)
    assert len(names_in(tmp_path / "a")) > 10
    assert names_in(tmp_path / "a") == names_in(tmp_path / "b")
    assert len(names_in(tmp_path / "blind")) <= 1


def test_jobs_share_the_budget(fuzz):
    fuzz(PLANTED, "--fixed", runs=60, jobs=2).assert_clean(60)


def test_expected_and_known_failures(fuzz):
    found = fuzz("--finalize", "never", "--expect", "failure", DEADLOCK, runs=SEARCH_RUNS)
    assert found.status == 0
    runs = found.failure["first_run"] + 5
    options = ["--finalize", "never", "--ignore", found.failure["signature"]]
    known = fuzz(*options, DEADLOCK, runs=runs, corpus="other")
    assert (known.status, known.target["runs"], known.failure["ignored"]) == (0, runs, True)


def test_ctrl_c_keeps_the_result_and_leaves_no_process(stress, tmp_path, write):
    corpus, script = tmp_path / "corpus", write("twin.py", PLANTED.read_text())
    running = stress.start("fuzz", "--corpus", corpus, "--time", 600, "--jobs", 2, script, "--fixed")
    assert any(wait_until(lambda: corpus.exists() and names_in(corpus)) for _ in range(4))
    os.killpg(running.process.pid, signal.SIGINT)
    outcome = running.finish()
    assert outcome.status == 130 and outcome.target["runs"] > 0
    assert stress.survivors() == []


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["fuzz", PLANTED], "--corpus"),
        (["fuzz", "--corpus", "c"], "needs a target"),
        (["fuzz", "--corpus", PLANTED, PLANTED], "cannot write"),
        (["fuzz", "--corpus", "c", "absent.py"], "absent.py"),
        (["fuzz", "--corpus", "c", "--strategy", "pct", PLANTED], "--strategy"),
        (["--corpus", "c", PLANTED], "go with fuzz"),
    ],
)
def test_wrong_usage(stress, arguments, words):
    stress(*arguments).assert_refused(2, words)


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["nothing"], "usage"),
        (["schedule", "-runs=0"], "name a target"),
        (["schedule", "--variant=fixed"], "go after --"),
        (["schedule", "--", "--scenario", "pyopencl-nanny"], "--variant"),
        (["schedule", "--", "--runs", 5, PLANTED], "-runs"),
    ],
)
def test_wrong_usage_of_a_binary(libfuzzer, tmp_path, arguments, words):
    status, output = libfuzzer(*arguments)
    assert status == 2 and words in output
    assert names_in(tmp_path) == []


def test_merge_and_jobs_with_spaces_in_paths(libfuzzer, tmp_path, write):
    target = ["--", write("le jumeau é.py", PLANTED.read_text()), "--fixed"]
    seeds, kept = shutil.copytree(FUZZ / "corpus" / "schedule", tmp_path / "all é"), tmp_path / "the best"
    kept.mkdir()
    shutil.copy(seeds / "switch-often", seeds / "the same again")
    assert libfuzzer("schedule", "-merge=1", kept, seeds, *target)[0] == 0
    merged = len(names_in(kept))
    assert 1 < merged < len(names_in(seeds))
    assert libfuzzer("schedule", "-jobs=2", "-workers=1", "-runs=40", "-seed=1", kept, *target)[0] == 0
    assert len(names_in(kept)) > merged
    assert "clean after" in (tmp_path / "fuzz-1.log").read_text()


def test_minimize_crash(fuzz, libfuzzer, tmp_path, write):
    failure = fuzz("--finalize", "never", DEADLOCK, runs=SEARCH_RUNS).failure
    shortest = Path(failure["input"]).read_bytes()
    padded = write("padded", shortest + bytes([7] * RULE))
    flags = ["-minimize_crash=1", "-runs=20", "-seed=1", "-exact_artifact_path=smaller"]
    assert libfuzzer("schedule", *flags, padded, "--", DEADLOCK)[0] == 0
    assert len((tmp_path / "smaller").read_bytes()) <= len(shortest)
    assert failure["signature"] in libfuzzer("schedule", "smaller", "--", DEADLOCK)[1]


def test_the_known_schedule_crashes_only_the_buggy_class(libfuzzer):
    crashes = sorted((FUZZ / "crashes" / "schedule").iterdir())
    target = ["--", "--scenario", "pyopencl-nanny", "--variant"]
    for crash in crashes:
        status, output = libfuzzer("schedule", crash, *target, "pybind11")
        assert status != 0 and "double-dealloc:nanny.NannyEvent" in output
    seeds = sorted((FUZZ / "corpus" / "schedule").iterdir())
    status, output = libfuzzer("schedule", *crashes, *seeds, *target, "fixed")
    assert status == 0 and f"clean after {1 + len(crashes + seeds)} runs" in output


def test_lifecycle_finds_the_bug_and_writes_a_script_that_has_it(libfuzzer, stress, tmp_path):
    target = ["--", "--variant", "pybind11", "--json", "result.json"]
    status, output = libfuzzer("lifecycle", "-seed=1", f"-runs={SEARCH_RUNS}", *target)
    failure = json.loads((tmp_path / "result.json").read_text())["targets"][0]["failures"][0]
    assert status != 0 and list(tmp_path.glob("crash-*"))
    assert (failure["kind"], failure["confirmed"]) == ("double-dealloc", True)
    script = (tmp_path / failure["script"]).read_text()
    assert script in output and len(script.splitlines()) < 60
    again = stress.search(failure["script"], runs=SEARCH_RUNS).assert_found("double-dealloc")
    assert again["signature"] == failure["signature"]
    # The later --out wins, and the class is built there already.
    assert (
        stress("replay", "--out", "stress-out", failure["replay"]).failure["signature"]
        == failure["signature"]
    )
    for crash in (FUZZ / "crashes" / "lifecycle").iterdir():
        status, output = libfuzzer("lifecycle", crash, *target)
        assert status != 0 and failure["signature"] in output


def test_lifecycle_passes_its_corpus_and_known_crashes_on_the_fixed_class(libfuzzer, tmp_path):
    folders = [FUZZ / "corpus" / "lifecycle", FUZZ / "crashes" / "lifecycle"]
    (tmp_path / "new").mkdir()
    status, output = libfuzzer("lifecycle", "-seed=1", "-runs=150", "new", *folders)
    assert status == 0 and "lifecycle/fixed  clean after" in output


def test_readers(libfuzzer, tmp_path):
    (tmp_path / "new").mkdir()
    runs = 3000 if FULL else 300
    status, output = libfuzzer(
        "readers", "-seed=1", f"-runs={runs}", "-timeout=30", "new", FUZZ / "corpus" / "readers"
    )
    assert status == 0 and f"Done {runs} runs" in output

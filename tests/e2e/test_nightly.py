"""ci/nightly, on a few of its jobs."""

import json
import signal
import subprocess

import pytest

from .command import wait_until
from .settings import CASES, CHECKOUT, PATIENCE

NIGHTLY = CHECKOUT / "ci" / "nightly"
BUGGY, FIXED = "scenario/import-order/buggy-symbols", "scenario/import-order/fixed-symbols"


@pytest.fixture
def nightly(tmp_path):
    """Runs it, and returns the finished process and the summary, if there is one."""

    def run(*arguments):
        summary = tmp_path / "la nuit é" / "summary.json"
        command = [NIGHTLY, "--out", summary.parent, "--seed", 5, "--jobs", 1, "--time", 1, *arguments]
        done = subprocess.run(
            list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE
        )
        print(done.stdout, done.stderr)
        return done, json.loads(summary.read_text()) if summary.exists() else None

    return run


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_every_scenario_case_and_fuzz_target_is_a_job(nightly):
    jobs = nightly("--list")[0].stdout.split()
    names = {tuple(job.split("/")[:2]) for job in jobs}
    assert names >= {("scenario", path.parent.name) for path in CHECKOUT.glob("scenarios/*/scenario.json")}
    assert names >= {("case", path.parent.name) for path in CASES.glob("*/case.json")}
    assert names >= {("fuzz", "schedule"), ("fuzz", "lifecycle"), ("fuzz", "readers")}
    assert names >= {
        ("conformance", "system"),
        ("conformance", "3.15"),
        ("conformance", "3.14t"),
        ("install",),
    }


def test_shards_are_summed_up_and_a_lost_one_is_named(nightly):
    only = "--only", BUGGY, "--only", FIXED, "--time", 3
    assert nightly(*only, "--shard", "1/2")[0].returncode == 0
    done, summary = nightly("--summarize")
    assert (done.returncode, summary["missed"]) == (125, [])
    assert "shard 2/2 is lost" in done.stdout

    assert nightly(*only, "--shard", "2/2")[0].returncode == 0
    done, summary = nightly("--summarize")
    assert (done.returncode, summary["seeds"], summary["new"]) == (0, [5], [])
    assert [entry["job"] for entry in summary["expected"]] == [BUGGY]
    assert summary["runs"][FIXED] > 0


def test_failures_are_new_until_they_are_known(nightly, write, tmp_path):
    """Uses a real failure, in a job that is then said to have expected none."""
    signature = nightly("--only", BUGGY, "--time", 100)[1]["expected"][0]["signature"]
    folder = tmp_path / "la nuit é" / BUGGY
    edit(folder / "shard-1.record.json", lambda record: record.update(expect="clean"))
    done, summary = nightly("--summarize")
    assert (done.returncode, [entry["signature"] for entry in summary["new"]]) == (1, [signature])
    assert ".replay.json" in (folder.parents[2] / "summary.md").read_text()

    assert nightly("--summarize", "--known", write("known", f"{signature} case/*"))[0].returncode == 1
    known = write("known", f"\ufeff# old ones\r\n{signature}  # reported upstream\r\n")
    done, summary = nightly("--summarize", "--known", known)
    assert (done.returncode, summary["new"], len(summary["known"])) == (0, [], 1)

    def add_a_twin_and_a_note(result):
        target = result["targets"][0]
        target["failures"].append({**target["failures"][0], "fingerprint": f"{signature}@ffffff"})
        target["notes"] = [{"kind": "cold", "summary": "Each run was cold."}]

    edit(folder / "shard-1.result.json", add_a_twin_and_a_note)
    done, summary = nightly("--summarize", "--known", write("known", f"  Id      {signature}@ffffff\n"))
    assert (done.returncode, len(summary["new"]), len(summary["known"])) == (1, 1, 1)
    assert "Each run was cold." in done.stdout

    edit(folder / "shard-1.record.json", lambda record: record.update(expect="failure"))
    edit(folder / "shard-1.result.json", lambda result: result["targets"][0].update(failures=[]))
    done, summary = nightly("--summarize")
    assert (done.returncode, [entry["job"] for entry in summary["missed"]]) == (1, [BUGGY])


def test_crash_of_a_plain_libfuzzer_binary_is_a_new_failure(nightly, write):
    record = {
        "seed": 5,
        "shard": 1,
        "shards": 1,
        "status": 1,
        "fuzzer": "readers",
        "expect": "clean",
        "lacks": None,
    }
    write("la nuit é/fuzz/readers/shard-1.record.json", json.dumps(record))
    write(
        "la nuit é/fuzz/readers/shard-1.log",
        "#2\tINITED cov: 3\n#812\tNEW    cov: 9\n    #0 0x55d0 in read_entry file.c:7:3\n"
        "SUMMARY: AddressSanitizer: heap-buffer-overflow file.c:7:3 in read_entry\n"
        "artifact_prefix='x/shard-1.'; Test unit written to x/shard-1.crash-0a1b\n",
    )
    done, summary = nightly("--summarize")
    assert (done.returncode, summary["runs"]) == (1, {"fuzz/readers": 812})
    assert summary["new"][0]["signature"] == "crash:readers:heap-buffer-overflow:read_entry"
    assert summary["new"][0]["replay"].endswith("readers/shard-1.crash-0a1b")


def test_a_difference_from_plain_python_is_a_new_failure(nightly, write):
    record = {"seed": 5, "shard": 1, "shards": 1, "status": 1, "fuzzer": None, "turn": 0}
    record.update(expect="clean", lacks=None)
    write("la nuit é/conformance/system/shard-1.record.json", json.dumps(record))
    write(
        "la nuit é/conformance/system/shard-1.log",
        "system test_os: 1 of 9 differ\n"
        "FAILED system test.test_os.A.b passed plainly, and failed under control\n",
    )
    done, summary = nightly("--summarize")
    assert (done.returncode, summary["runs"]) == (1, {"conformance/system": 1})
    assert [entry["signature"] for entry in summary["new"]] == ["test.test_os.A.b"]


def test_a_failed_test_of_a_script_is_a_new_failure(nightly, write):
    record = {"seed": 5, "shard": 1, "shards": 1, "status": 1, "fuzzer": None, "turn": 0}
    write("la nuit é/install/shard-1.record.json", json.dumps({**record, "expect": "clean", "lacks": None}))
    write("la nuit é/install/shard-1.log", "FAILED tests/a.py::test_b - why\n1 failed, 7 passed in 9.50s\n")
    done, summary = nightly("--summarize")
    assert (done.returncode, summary["runs"]) == (1, {"install": 7})
    assert [entry["signature"] for entry in summary["new"]] == ["tests/a.py::test_b"]


def test_interrupted_night_is_summed_up_as_incomplete(stress, tmp_path):
    command = [NIGHTLY, "--out", tmp_path / "out", "--jobs", "1", "--only", "scenario/import-order/fixed-*"]
    with subprocess.Popen(command, cwd=tmp_path) as night:
        started = wait_until(lambda: list(tmp_path.rglob("*.result.json")))
        night.send_signal(signal.SIGTERM)
    assert (started, night.returncode, stress.survivors()) == (True, 130, [])
    assert len(json.loads((tmp_path / "out" / "summary.json").read_text())["incomplete"]) >= 2


@pytest.mark.parametrize(
    "words", [("--shard", "3/2"), ("--time", "0"), ("--only", "x"), ("--known", "absent")]
)
def test_wrong_usage(nightly, words):
    done, summary = nightly(*words)
    assert (done.returncode, summary) == (2, None)
    assert words[0] in done.stderr.splitlines()[-1]

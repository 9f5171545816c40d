"""Fingerprints and notes on their way through merging, --ignore, the reports and the pytest plugin."""

import json
from pathlib import Path
from typing import Any

import pytest

from .command import Stress, Write
from .interpreters import SYSTEM
from .settings import CHECKOUT
from .suite import Suite
from .test_reports import Reports

SAMPLE = CHECKOUT / "tests/samples/format-1-fingerprints.result.json"
SIGNATURE = "exception:KeyError:cache:lookup"
ONE, OTHER = f"{SIGNATURE}@0a1b2c", f"{SIGNATURE}@ffffff"
TWO_RACES = """
import threading
def is_overtaken():
    done = []
    thread = threading.Thread(target=done.append, args=[1])
    thread.start()
    first = not done
    thread.join()
    return first
if is_overtaken():
    raise KeyError("one")
if is_overtaken():
    raise KeyError("other")
"""
ADDS_A_NOTE = """#!{python}
import json, pathlib, subprocess, sys
status = subprocess.call([{stress!r}, *sys.argv[1:]])
path = pathlib.Path(sys.argv[1].removeprefix("--json="))
result = json.loads(path.read_text())
result["targets"][0]["notes"].append(dict(kind="other", summary="Something was left out."))
path.write_text(json.dumps(result))
sys.exit(status)
"""


@pytest.fixture
def shards(write: Write) -> list[Path]:
    """Three results, with two bugs of one signature between them. Each has a note of its own."""
    paths = []
    for number, fingerprint in enumerate([ONE, OTHER, ONE], 1):
        result = json.loads(SAMPLE.read_text())
        result.update(shards=3, holds=[{"shard": number, "finished": True}])
        target = result["targets"][0]
        target["failures"][0].update(signature=SIGNATURE, fingerprint=fingerprint, count=1, first_run=number)
        target["warnings"] = []
        target["notes"] = [{"kind": "cold", "summary": text} for text in ("Of all.", f"Of <b>{number}</b>.")]
        paths.append(write(f"{number}.json", json.dumps(result)))
    return paths


def ignored(target: dict[str, Any]) -> list[str]:
    return [failure["fingerprint"] for failure in target["failures"] if failure["ignored"]]


def test_merge_counts_by_fingerprint_and_keeps_notes(
    stress: Stress, shards: list[Path], tmp_path: Path
) -> None:
    reports = Reports(tmp_path)
    outcome = stress("merge", *reports.options, *shards)
    assert [(each["fingerprint"], each["count"]) for each in outcome.target["failures"]] == [
        (ONE, 2),
        (OTHER, 1),
    ]
    notes = ["Of all.", "Of <b>1</b>.", "Of <b>2</b>.", "Of <b>3</b>."]
    assert [note["summary"] for note in outcome.target["notes"]] == notes
    for words in [ONE, OTHER, *notes]:
        assert words in outcome.stdout
        assert words in reports.suite.findtext("testcase/failure")
    assert OTHER in reports.trace.read_text()


def test_notes_do_not_fail_a_strict_search(stress: Stress, shards: list[Path]) -> None:
    assert stress("merge", "--strict", "--ignore", SIGNATURE, *shards).status == 0


@pytest.mark.parametrize(
    "entry", [ONE, f"  Id      {ONE}", f"Id\t{ONE}\r", f"\xa0Id\xa0 {ONE}\xa0", f"{ONE}  # reported upstream"]
)
def test_forms_of_an_entry(stress: Stress, shards: list[Path], write: Write, entry: str) -> None:
    file = write("known", f"\ufeff# Known ones\r\n\r\n{entry}\r\nhang in the pool's test")
    for value in entry, file:
        outcome = stress("merge", "--ignore", value, *shards)
        assert (outcome.status, ignored(outcome.target)) == (1, [ONE])


@pytest.mark.parametrize(
    "content", [f"# Known\0\n{ONE}\n".encode(), ONE.encode("utf-16")], ids=["nul", "utf-16"]
)
def test_a_list_is_never_read_in_part(
    stress: Stress, shards: list[Path], write: Write, content: bytes
) -> None:
    stress("merge", "--ignore", write("known", content), *shards).assert_refused(2, "UTF-8")


@pytest.mark.parametrize(
    "entry", ["KeyError", "exception", "Id", "lock-order", f"{SIGNATURE}@0a1b", f"{ONE},", "crash:<module>"]
)
def test_entry_that_cannot_be_an_id(stress: Stress, write: Write, entry: str) -> None:
    script = write("v.py", "")
    stress("--ignore", entry, script).assert_refused(2, f"'{entry}'")
    write("known", f"# Known ones\r\nhang\r\n{entry}\r\n")
    stress("--ignore", "known", script).assert_refused(2, "known:3", f"'{entry}'")


def test_printed_id_can_be_pasted(stress: Stress, write: Write) -> None:
    script = write("v.py", "raise KeyError")
    line = next(
        line for line in stress.search(script, runs=1).stdout.splitlines() if line.startswith("  Id ")
    )
    outcome = stress.search("--ignore", line, script, runs=1)
    assert (outcome.status, ignored(outcome.target)) == (0, line.split()[1:])


def test_plugin_ignores_by_fingerprint(suite: Suite) -> None:
    suite.write("test_it.py", "def test_it():\n    raise KeyError\n")
    fingerprint = suite("--stress", "--stress-runs=1").failure("test_it")["fingerprint"]
    session = suite("--stress", "--stress-runs=2", f"--stress-ignore={fingerprint}")
    assert session.outcomes["test_it"] == "passed"
    assert f"Ignored: {fingerprint}" in session.output


def test_plugin_passes_the_processor_count_on_and_shows_notes(suite: Suite) -> None:
    """The search is real. A wrapper around the command adds a note, so that there is sure to be one."""
    wrapper = suite.write("wrapper", ADDS_A_NOTE.format(python=SYSTEM, stress=str(CHECKOUT / "stress")))
    wrapper.chmod(0o755)
    suite.write("test_it.py", "import os\ndef test_it():\n    assert os.cpu_count() == 5\n")
    session = suite(
        "--stress", "--stress-runs=2", "--stress-cpus=5", "--stress-strict", GILSTRESS_COMMAND=wrapper
    )
    assert session.outcomes["test_it"] == "passed"
    assert "Something was left out.\n  test_it.py::test_it" in session.output


def test_fuzzer_keeps_an_input_for_each_bug_of_one_signature(stress: Stress, write: Write) -> None:
    outcome = stress("fuzz", "--corpus=c", "--keep-going", "--runs=400", "--jobs=1", write("v.py", TWO_RACES))
    failures = outcome.target["failures"]
    assert len({failure["signature"] for failure in failures}) == 1
    assert len({failure["fingerprint"] for failure in failures}) == len(failures) == 2
    assert len({Path(failure["input"]).read_bytes() for failure in failures}) == 2
    for failure in failures:
        assert stress("replay", failure["replay"]).failure["fingerprint"] == failure["fingerprint"]

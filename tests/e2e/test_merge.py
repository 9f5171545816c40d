"""Shards of a campaign, and ./stress merge."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from .command import wait_until
from .settings import CHECKOUT

SAMPLE = CHECKOUT / "tests" / "samples" / "format-1.result.json"

# What getrandom() gives depends on the run's number alone, so it tells the runs apart.
DICE = """\
import os
import sys

token = os.urandom(8)
with open(sys.argv[1], "a") as log:
    log.write(token.hex() + "\\n")
if token[0] < int(sys.argv[2]):
    raise KeyError("unlucky")
"""


def run_numbers(target):
    ranges = target["run_numbers"]
    return sorted(n for part in ranges for n in range(part["first"], part["last"] + 1, part["step"]))


def leaves(value, path=()):
    """Each plain value of a document, by its path, since later versions may add fields at any depth."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {where: leaf for key, part in parts for where, leaf in leaves(part, (*path, key)).items()}


@pytest.fixture
def shard(stress, write):
    """Makes one shard of a clean campaign, and returns its result file."""
    script = write("clean.py", "value = 1\n")

    def make(which, *options, runs=12, seed=1):
        outcome = stress.search("--shard", which, *options, script, runs=runs, seed=seed)
        return write(f"{which.replace('/', ' of ')}-{runs}-{seed} é.json", json.dumps(outcome.result))

    return make


def test_shards_under_gnu_parallel_are_exactly_one_campaign(stress, write, tmp_path):
    if not shutil.which("parallel"):
        pytest.skip("no GNU parallel")
    script, log = write("dice.py", DICE), tmp_path / "runs.log"
    whole = stress.search("--keep-going", script, log, 64, runs=61, seed=7)
    tokens = set(log.read_text().split())
    log.unlink()

    options = "--runs 61 --seed 7 --jobs 2 --keep-going --shard {}/3 --json shard-{}.json".split()
    command = ["parallel", "--will-cite", "--quote", CHECKOUT / "stress", *options, script, log, "64"]
    subprocess.run(
        [*command, ":::", "1", "2", "3"], cwd=tmp_path, env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    )
    # The controls add a few runs with real entropy, which never come again.
    assert len(tokens & set(log.read_text().split())) == 61

    merged = stress("merge", "shard-3.json", "shard-1.json", "shard-2.json")
    failure = merged.assert_found("exception")
    assert run_numbers(merged.target) == run_numbers(whole.target) == list(range(1, 62))
    assert (merged.target["runs"], merged.result["seed"], merged.result["lost_shards"]) == (61, 7, [])
    for field in "signature", "count", "first_run", "summary", "explanation":
        assert failure[field] == whole.failure[field]
    stress.assert_replays(failure)

    parts = [json.loads((tmp_path / f"shard-{i}.json").read_text()) for i in (1, 2, 3)]
    assert len({part["targets"][0]["failures"][0]["replay"] for part in parts}) == 3
    assert stress("merge", "shard-2.json").status == 1
    assert stress("merge", "--ignore", failure["signature"], *tmp_path.glob("shard-*.json")).status == 0

    # As when the files of a CI job are unpacked somewhere else.
    (tmp_path / "fetched").mkdir()
    for name in "stress-out", "shard-2.json":
        (tmp_path / name).rename(tmp_path / "fetched" / name)
    assert (tmp_path / stress("merge", "fetched/shard-2.json").failure["replay"]).is_file()


def test_lost_shard_is_named_and_can_be_added_later(stress, shard, write):
    partial = stress("merge", shard("1/3"), shard("3/3"))
    partial.assert_refused(125, "Lost", "shard 2/3")
    assert (partial.result["lost_shards"], partial.target["runs"]) == ([2], 8)
    text = json.dumps(partial.result, indent=1).replace("\n", "\r\n")
    stress("merge", write("partial.json", b"\xef\xbb\xbf" + text.encode()), shard("2/3")).assert_clean(12)


def test_more_shards_than_runs(stress, shard):
    stress("merge", *(shard(f"{i}/3", runs=2) for i in (1, 2, 3))).assert_clean(2)


def test_results_that_do_not_belong_together_are_refused(stress, shard):
    first = shard("1/2")
    stress("merge", first, first).assert_refused(2, "shard 1/2 is given twice")
    stress("merge", first, shard("2/2", seed=2)).assert_refused(2, "different campaigns", "--seed 2")
    stress("merge", first, shard("2/2", runs=4)).assert_refused(2, "different campaigns", "--runs 4")
    stress("merge", first, shard("2/3")).assert_refused(2, "different campaigns", "one of 3")
    stress("merge").assert_refused(2, "result files")
    stress("merge", "absent.json").assert_refused(2, "absent.json")


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"format": 1', '"format": 2', "format 2"),
        ('"targets"', '"scenarios"', "not a result file"),
        ('"targets": [', '"targets": [[', "not a whole result file"),
        ('"runs": ', '"runs": -', '"runs"'),
        ('"kind": "', '"kind": "new-', '"kind"'),
        ('"shard": 1', '"shard": 9', '"shard"'),
        ('"signature"', '"name"', '"signature"'),
    ],
)
def test_damaged_file_is_refused(stress, write, old, new, message):
    damaged = write("damaged.json", SAMPLE.read_text().replace(old, new, 1))
    stress("merge", damaged).assert_refused(2, "damaged.json", message)


@pytest.mark.parametrize("name, status", [("format-1", 0), ("format-1-fingerprints", 1)])
def test_sample_of_format_1_is_read_and_loses_nothing(stress, name, status):
    path = SAMPLE.with_name(f"{name}.result.json")
    sample = json.loads(path.read_text())
    merged = stress("merge", path)
    assert merged.status == status
    assert leaves(sample).items() <= leaves(merged.result).items()


def test_file_with_only_the_first_fields_of_format_1_is_read(stress):
    merged = stress("merge", SAMPLE.with_name("format-1-minimal.result.json"))
    assert merged.assert_found("deadlock")["first_run"] == merged.target["runs"] == 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_killed_campaign_leaves_a_valid_result(stress, write, tmp_path, how):
    result, log = tmp_path / "killed.json", tmp_path / "runs.log"
    options = "--time", 200, "--jobs", 1, "--keep-going", "--json", result
    campaign = stress.start(*options, write("dice.py", DICE), log, 64)
    assert wait_until(lambda: result.exists() and json.loads(result.read_text())["targets"][0]["failures"])
    campaign.process.send_signal(how)
    assert campaign.finish().status == (130 if how == signal.SIGTERM else -how)
    assert wait_until(lambda: not stress.survivors())

    merged = stress("merge", result)
    merged.assert_refused(1, "Stopped early", "shard 1/1")
    assert run_numbers(merged.target) == list(range(1, merged.target["runs"] + 1))
    assert how == signal.SIGKILL or Path(merged.failure["replay"]).is_file()
    assert stress("merge", "--ignore", merged.failure["signature"], result).status == 125

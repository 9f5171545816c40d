"""Races between two scheduling points, in code that has not been instrumented."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from .interpreters import SYSTEM
from .settings import PROGRAMS
from .suite import Suite
from .toolchain import output_of

RACES = PROGRAMS / "races"
RUNS = 60
WITH_ASLR = {"GILSTRESS_KEEP_ASLR": 1}
BUGS = ["count", "masked", "lazy", "free", "null"]

USE_SCRATCH = """\
from concurrent.futures import ThreadPoolExecutor
import scratch

def test_totals():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scratch.total, [1, 2])) == [8, 16]

if __name__ == "__main__":
    {set_up}
    test_totals()
"""

INCREMENT = """\
import contextlib, threading
class Counter: n = 0
counter, lock = Counter(), {lock}
def count():
    with lock: counter.n += 1
threads = [threading.Thread(target=count) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
assert counter.n == 2
"""


def stops_of(failure):
    overrides = json.loads(Path(failure["replay"]).read_text())["overrides"]
    return [override for override in overrides if override["do"] == "stop"]


def notes_of(outcome):
    return " ".join(note["summary"] for note in outcome.target["notes"])


@pytest.fixture
def build(toolchain):
    return lambda name, *flags: toolchain.program(RACES / name, *flags)


@pytest.fixture
def scratch(toolchain, tmp_path, write):
    """Installs the extension, and returns a script that uses it."""

    def install(*flags, set_up=""):
        shutil.copy(toolchain.extension(RACES / "scratch.c", *flags), tmp_path)
        return write("test_scratch.py", USE_SCRATCH.format(set_up=set_up))

    return install


@pytest.mark.parametrize("bug", BUGS)
def test_race_is_found_and_replays_with_aslr(stress, build, bug):
    failure = stress.search("--", build("races.c"), bug, runs=RUNS).assert_found("crash")
    assert stops_of(failure) and failure["preemptions"] <= 2
    assert "the instruction at races+0x" in failure["explanation"]
    again = stress("replay", failure["replay"], env=WITH_ASLR)
    assert (again.failure["fingerprint"], again.target["note"]) == (failure["fingerprint"], None)


@pytest.mark.parametrize("bug", BUGS)
def test_corrected_race_is_clean(stress, build, bug):
    stress.search("--", build("races.c", "-DFIXED"), bug, runs=RUNS).assert_clean(RUNS)


def test_one_instruction_is_split(stress, build):
    failure = stress.search("--", build("races.c"), "count", runs=RUNS).assert_found("crash")
    assert "split" in [stop["when"] for stop in stops_of(failure)]
    assert "increment (races.c:" in failure["explanation"]


def test_fault_at_a_breakpoint_is_in_the_programs_own_code(stress, build):
    failure = stress.search("--", build("races.c"), "null", runs=RUNS).assert_found("crash")
    assert failure["threads"][0]["native"][0]["function"] == "forget_squares"


def test_turned_off_it_finds_nothing(stress, build):
    outcome = stress.search("--native-races", "off", "--", build("races.c"), "count", runs=RUNS)
    outcome.assert_clean(RUNS)
    assert outcome.target["native_runs"] == 0
    assert "--native-races off" in outcome.result["campaign"]


@pytest.mark.parametrize("flags", [["-s"], ["-Wl,--build-id=none"], ["-no-pie"]], ids=lambda flags: flags[0])
def test_replay_names_the_library_that_has_changed(stress, build, tmp_path, flags):
    program = shutil.copy(build("races.c", *flags), tmp_path)
    failure = stress.search("--", program, "lazy", runs=RUNS).assert_found("crash")
    stress.assert_replays(failure, times=1, env=WITH_ASLR)
    shutil.copy(build("races.c", "-O2", *flags), program)
    stress("replay", failure["replay"]).assert_refused(125, "races with the build id", "another build")


def test_only_a_replay_with_a_stop_has_the_newer_format(stress, build, write):
    with_stop = stress.search("--", build("races.c"), "lazy", runs=RUNS).failure["replay"]
    without = stress.search(write("fails.py", "raise KeyError"), runs=1).failure["replay"]
    assert [json.loads(Path(path).read_text())["format"] for path in (with_stop, without)] == [2, 1]


def test_stored_replay_of_format_2_still_serves(stress, build, tmp_path):
    sample = PROGRAMS.parent / "samples/stops/format-2.replay.json"
    shutil.copy(build("races.c"), tmp_path)
    exact = stress("replay", "--here", sample)
    if exact.status != 1:
        exact.assert_refused(125, "diverged", "--search")
    near = stress("replay", "--here", "--search", "--runs", RUNS, sample)
    assert (near.status, near.failure["signature"]) == (1, json.loads(sample.read_text())["signature"])


def test_a_program_with_only_the_standard_library_gets_no_early_tries(stress, python):
    script = PROGRAMS / "python/locked_check_then_act.py"
    outcome = stress.search("--python", python("3.11.7"), script, runs=RUNS)
    assert outcome.target["native_runs"] == 0


def test_damaged_stop_is_refused(stress, build, write):
    replay = json.loads(
        Path(stress.search("--", build("races.c"), "lazy", runs=RUNS).failure["replay"]).read_text()
    )
    stop = next(override for override in replay["overrides"] if override["do"] == "stop")
    for field, value in ("when", "never"), ("hit", 0), ("offset", "here"), ("library", "x" * 500):
        damaged = {**replay, "overrides": [{**stop, field: value}]}
        stress("replay", write("damaged.json", json.dumps(damaged))).assert_refused(2, "damaged")
    elsewhere = {**replay, "overrides": [{**stop, "offset": "0xfffffff"}]}
    stress("replay", write("elsewhere.json", json.dumps(elsewhere))).assert_refused(125, "diverged")


@pytest.mark.parametrize(
    "oddity, note",
    [
        ("jit", "as a JIT"),
        ("trap", "cannot follow"),
        ("illegal", "cannot follow"),
        ("checksum", "checking its own code"),
        ("spin-lock", ""),
        ("child", ""),
        ("unload", ""),
    ],
)
def test_oddity_is_no_failure(stress, build, oddity, note):
    outcome = stress.search("--strict", "--", build("oddities.c"), oddity, runs=25)
    outcome.assert_clean(25)
    assert outcome.target["native_conflicts_tried"] > 0
    assert note in notes_of(outcome)


def test_sanitizer_is_left_alone(stress, build):
    program = build("races.c", "-DFIXED", "-fsanitize=address")
    preload = {"LD_PRELOAD": output_of("cc", "-print-file-name=libasan.so")}
    outcome = stress.search("--", program, "count", runs=10, env=preload)
    outcome.assert_clean(10)
    assert "sanitizer" in notes_of(outcome)


def test_translated_code_computes_the_same(stress, build, tmp_path):
    program, log = build("workload.cpp"), tmp_path / "digests"
    subprocess.run([program, log], check=True)
    outcome = stress.search("--", program, log, runs=12)
    outcome.assert_clean(12)
    assert outcome.target["native_conflicts"] and not notes_of(outcome).count("native code")
    digests = [line.split()[0] for line in log.read_text().splitlines()]
    assert len(digests) > 1 + 12 + outcome.target["native_runs"], "the profiles have not written theirs"
    assert len(set(digests)) == 1
    assert f"of {outcome.target['native_conflicts']} conflict" in outcome.output


def test_tries_are_the_same_whatever_the_jobs_and_shards(stress, build, tmp_path):
    log = tmp_path / "orders"

    def search(*options, jobs=1):
        log.write_text("")
        target = stress.search(*options, "--", build("workload.cpp"), log, runs=40, jobs=jobs).target
        # Only a stop can come between one thread's tickets.
        orders = Counter(line.split()[1] for line in log.read_text().splitlines())
        return target["native_runs"], Counter(
            {key: n for key, n in orders.items() if key not in ("0f", "f0")}
        )

    tries, orders = search()
    assert len(orders) > 2
    assert search(jobs=3) == (tries, orders)
    first, second = search("--shard", "1/2"), search("--shard", "2/2")
    assert (first[0] + second[0], first[1] + second[1]) == (tries, orders)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--no-snapshot"],
    ],
    ids=["forked", "cold"],
)
def test_extension_without_the_gil(stress, scratch, options):
    failure = stress.search(*options, scratch(), runs=RUNS).assert_found("exception")
    assert {stop["library"] for stop in stops_of(failure)} == {"scratch.so"}
    assert "total (scratch.c:" in failure["explanation"]
    stress.assert_replays(failure, times=1, env=WITH_ASLR)


def test_from_a_late_snapshot(stress, scratch):
    script = scratch(set_up="table = [str(n) for n in range(100000)]")
    failure = stress.search(script, runs=RUNS).assert_found("exception")
    assert json.loads(Path(failure["replay"]).read_text())["world"]["late_snapshot"] and stops_of(failure)


def test_corrected_extension_is_clean(stress, scratch):
    stress.search(scratch("-DFIXED"), runs=RUNS).assert_clean(RUNS)


def test_under_fuzz(stress, scratch, tmp_path):
    outcome = stress("fuzz", "--corpus", tmp_path / "corpus", "--runs", 300, "--jobs", 1, scratch())
    failure = outcome.assert_found("exception")
    assert stops_of(failure)

    def fuzz_from(name, data):
        (tmp_path / name).mkdir()
        (tmp_path / name / "saved").write_bytes(data)
        return stress("fuzz", "--corpus", tmp_path / name, "--runs", 4, "--jobs", 1, scratch())

    saved = Path(failure["input"]).read_bytes()
    again = fuzz_from("whole", saved).assert_found("exception")
    assert (again["fingerprint"], stops_of(again)) == (failure["fingerprint"], stops_of(failure))
    fuzz_from("cut", saved[:-8]).assert_clean(4)


def test_under_audit(stress, toolchain, tmp_path):
    def audit(*flags):
        shutil.copy(toolchain.extension(RACES / "crew.c", *flags), tmp_path)
        return stress("audit", "--strict", "--runs", 14, "--seed", 1, "--jobs", 1, "crew").target

    failure = audit()["failures"][0]
    assert failure["confirmed"] and {stop["library"] for stop in stops_of(failure)} == {"crew.so"}
    corrected = audit("-DFIXED")
    assert corrected["native_runs"] and not corrected["failures"]


def test_under_the_pytest_plugin(toolchain, tmp_path):
    suite = Suite(tmp_path, SYSTEM)
    shutil.copy(toolchain.extension(RACES / "scratch.c"), suite.folder)
    suite.write("test_scratch.py", USE_SCRATCH.format(set_up=""))
    failure = suite("--stress", f"--stress-runs={RUNS}").failure("test_totals")
    assert "total (scratch.c:" in failure["explanation"] and failure["conflicts"]


def test_unsteady_failure_gives_way_to_a_steady_one(stress, build, tmp_path):
    mark = tmp_path / "mark"
    outcome = stress.search("--", build("unsteady.c"), mark, runs=RUNS)
    failure = outcome.assert_found("crash")
    assert mark.exists() and "SIGABRT" in failure["signature"]
    assert not notes_of(outcome) and outcome.target["why_cold"] is None


def test_unsteady_failure_is_settled_when_no_other_comes(stress, build):
    outcome = stress.search("--", build("unsteady.c"), runs=16)
    assert outcome.status == 0 and "new process" in notes_of(outcome)


def test_threads_of_a_library_alone_are_searched_later(stress, toolchain, tmp_path, write):
    shutil.copy(toolchain.extension(RACES / "crew.c"), tmp_path)
    script = write("use.py", "import crew\ncrew.Crew()\n")
    assert stress.search(script, runs=256).assert_found("crash")["first_run"] >= 48
    assert stress.search("--native-races", "on", script, runs=256).assert_found("crash")["first_run"] < 20


@pytest.mark.slow
def test_under_pytest(stress, scratch):
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", scratch()
    assert stops_of(stress.search(*arguments, runs=RUNS).assert_found("exception", "exit-status"))


def test_free_threaded_build_switches_within_a_line(stress, python, write):
    racy = write("racy.py", INCREMENT.format(lock="contextlib.nullcontext()"))
    failure = stress.search("--python", python("3.14t"), racy, runs=300).assert_found("exception")
    assert stops_of(failure)
    stress.assert_replays(failure, times=1)
    locked = write("locked.py", INCREMENT.format(lock="threading.Lock()"))
    outcome = stress.search("--python", python("3.14t"), locked, runs=30)
    outcome.assert_clean(30)
    assert outcome.target["chaos_runs"] == 0 and outcome.target["native_conflicts_tried"]

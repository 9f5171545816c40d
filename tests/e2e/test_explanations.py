"""A report says what is shared, where the window is, which kind of bug it is, and whose each lock is."""

import json
import shutil

import pytest

from .interpreters import SUPPORTED
from .settings import PROGRAMS, SEARCH_RUNS

KINDS = PROGRAMS / "races/kinds.py"
WAITS = PROGRAMS / "races/waits.py"


def line_that(comment):
    lines = KINDS.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def find(stress, *arguments, kind="exception", **options):
    return stress.search(*arguments, runs=SEARCH_RUNS, **options).assert_found(kind)


@pytest.mark.parametrize(
    "race, kind, what, function",
    [
        ("global", "lost-update", "total", "add"),
        ("check", "check-then-act", "Ledger.cache['key']", "Ledger.evict"),
        ("loop", "changed-during-iteration", "Ledger.members", "Ledger.count"),
        ("publish", "published-early", "Ledger.result", "Ledger.finish"),
    ],
)
def test_each_kind_of_race(stress, race, kind, what, function):
    failure = find(stress, KINDS, race)
    conflict = failure["conflicts"][0]
    assert (conflict["what"], conflict["verified"]) == (what, True)
    assert {access["thread"] for access in conflict["accesses"]} == {"a", "b"}
    assert (failure["race"]["kind"], failure["race"]["window"]["function"]) == (kind, function)
    assert failure["preemptions"] == 1
    stress.search(KINDS, race, "fixed", runs=30).assert_clean(30)


@pytest.mark.parametrize("name", SUPPORTED)
def test_a_lost_update_on_every_interpreter(stress, python, name):
    failure = find(stress, "--python", python(name), KINDS, "item")
    read, write = failure["conflicts"][0]["accesses"]
    assert failure["race"]["summary"] == "an update of Ledger.balances['a'] was lost"
    assert (read["access"], read["value"]) == ("read", "100")
    assert read["where"] == f"kinds.py:{line_that('reads the balance')} in balance"
    assert (write["access"], write["value"]) == ("write", "99")
    assert write["where"] == f"kinds.py:{line_that('writes the balance')} in charge"
    assert failure["race"]["window"] == {
        "thread": read["thread"],
        "function": "Ledger.charge",
        "from": f"kinds.py:{line_that('opens the window')}",
        "to": f"kinds.py:{line_that('writes the balance')}",
    }
    assert [step["thread"] == read["thread"] for step in failure["race"]["steps"]] == [
        True,
        False,
        False,
        True,
    ]


def test_an_exception_from_a_future_is_its_workers(stress):
    failure = find(stress, KINDS, "future")
    worker, waiter = failure["threads"][:2]
    assert failure["headline"] == f"uncaught KeyError in {worker['name']}, raised again in main"
    assert worker["name"].startswith("pool_") and worker["python"][0]["function"] == "evict"
    assert waiter["name"] == "main" and "evict" not in [frame["function"] for frame in waiter["python"]]


def test_a_merged_result_explains_a_race_as_the_first_did(stress, tmp_path):
    outcome = stress.search(KINDS, "item", runs=SEARCH_RUNS)
    failure = outcome.failure
    (tmp_path / "first.json").write_text(json.dumps(outcome.result))
    merged = stress("merge", tmp_path / "first.json").failure
    assert (merged["race"], merged["explanation"]) == (failure["race"], failure["explanation"])


def test_locks_are_named_by_their_variables(stress):
    failure = find(stress, WAITS, "locks", kind="deadlock")
    names = sorted(edge["waits_for"].partition("(")[2] for edge in failure["cycle"])
    assert names == ["the Python lock Account.lock)", "the Python lock registry_lock)"]


@pytest.mark.parametrize("name", SUPPORTED)
@pytest.mark.parametrize("ending", ["worker.join()", "pass"], ids=["join", "exit"])
def test_a_cycle_through_the_end_of_a_thread(stress, python, write, name, ending):
    script = write(
        "use.py",
        "import threading\nbig = threading.Lock()\nbig.acquire()\n"
        "threading.Thread(target=threading.Event().wait, name='bystander', daemon=True).start()\n"
        f"worker = threading.Thread(target=big.acquire, name='worker')\nworker.start()\n{ending}\n",
    )
    failure = find(stress, "--python", python(name), script, kind="deadlock")
    edges = {(edge["thread"], edge["held_by"]) for edge in failure["cycle"]}
    assert edges == {("main", "worker"), ("worker", "main")}
    assert "waits for the end of worker" in [line["action"] for line in failure["story"]]


def test_a_lock_that_is_taken_for_its_owner(stress, toolchain, tmp_path):
    shutil.copy(toolchain.extension(PROGRAMS / "native/handoff.c"), tmp_path)
    (tmp_path / "use.py").write_text(
        "import threading, handoff\nbig = handoff.Lock()\nbig.acquire()\n"
        "worker = threading.Thread(target=big.acquire, name='worker')\nworker.start()\nworker.join()\n"
    )
    failure = find(stress, "use.py", kind="deadlock")
    assert ("worker", "the Python lock big", "main") in [
        (edge["thread"], edge["waits_for"], edge["held_by"]) for edge in failure["cycle"]
    ]


@pytest.mark.parametrize("loop, spinners", [("spin", ["a"]), ("polls", ["a", "b"])])
def test_a_loop_that_nothing_can_end_is_a_deadlock(stress, loop, spinners):
    failure = find(stress, WAITS, loop, kind="deadlock")
    assert sorted(line["thread"] for line in failure["story"] if "loop" in line["action"]) == spinners
    assert stress.search("--ignore", "hang", WAITS, loop, runs=1).failure["ignored"]


@pytest.mark.parametrize("loop", ["count", "deadline", "late"])
def test_a_long_loop_that_ends_is_none(stress, loop):
    stress.search(WAITS, loop, runs=1).assert_clean(1)

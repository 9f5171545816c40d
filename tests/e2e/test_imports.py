"""./stress imports, and the scenario that runs as that search."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from .settings import clean_runs
from .toolchain import pybind11_version

LOGGER = "import os\nwith open({log!r}, 'a') as log:\n    log.write(f'{{os.getpid()}} {{__name__}}\\n')\n"
AFTER = "import sys\nif {other!r} in sys.modules:\n    {action}\n"


def order_of(failure):
    return json.loads(Path(failure["replay"]).read_text())["target"]["order"]


@pytest.fixture
def orders_tried(stress, write):
    """Searches modules that log their import, and returns the outcome and each order of all the modules."""

    def search(names, *options):
        log = write("imports.log", "")
        for name in names:
            write(f"{name}.py", LOGGER.format(log=str(log)))
        outcome = stress("imports", "--jobs", 1, *options, *names)
        processes = itertools.groupby(map(str.split, log.read_text().splitlines()), lambda line: line[0])
        orders = [tuple(name for _, name in lines) for _, lines in processes]
        return outcome, [order for order in orders if len(order) == len(names)]

    return search


def test_few_modules_get_every_order_in_a_new_process(orders_tried):
    outcome, orders = orders_tried("abc")
    outcome.assert_clean(6)
    assert outcome.target["finalized_runs"] == 6
    assert orders[0] == tuple("abc")
    assert set(orders) == set(itertools.permutations("abc"))


@pytest.mark.parametrize("names, runs", [("abcde", 10), ("abcdef", 6)])
def test_many_modules_get_a_pairwise_cover(orders_tried, names, runs):
    outcome, orders = orders_tried(names)
    outcome.assert_clean(runs)
    assert orders[0] == tuple(names)
    assert all(sorted(order) == list(names) for order in orders)
    assert {order[0] for order in orders} == set(names)
    assert {pair for order in orders for pair in zip(order, order[1:])} == set(
        itertools.permutations(names, 2)
    )


def test_more_runs_go_round_again_with_stress(orders_tried):
    outcome, orders = orders_tried("ab", "--runs", 10)
    outcome.assert_clean(10)
    assert orders[-10:] == [("a", "b"), ("b", "a")] * 5
    assert outcome.target["schedules"] > 1


def test_shards_share_the_orders_out(orders_tried):
    first, second = (orders_tried("abc", "--shard", f"{i}/2") for i in (1, 2))
    assert [outcome.target["runs"] for outcome, _ in (first, second)] == [3, 3]
    assert sorted(first[1][-3:] + second[1][-3:]) == sorted(itertools.permutations("abc"))


def test_failing_order_is_shrunk_and_replays(stress, write, tmp_path):
    folder = tmp_path / "dossier à part"
    for name in "abdefg":
        write(folder / f"{name}.py", b"\xef\xbb\xbfvalue = 1\r\n")
    write(folder / "c.py", AFTER.format(other="f", action="__import__('os').abort()"))
    failure = stress("imports", "--jobs", 2, *"abcdefg", cwd=folder).assert_found("crash")
    assert order_of(failure) == ["f", "c"]
    assert "import f, c   (the reverse order passes)" in failure["explanation"]
    assert failure["cause"] is None
    stress.assert_replays(failure)
    assert stress("replay", "--search", failure["replay"]).status == 1

    write(folder / "c.py", "corrected = True\n")
    assert stress("replay", "--search", "--runs", 5, failure["replay"]).status == 0
    (folder / "c.py").unlink()
    stress("replay", failure["replay"]).assert_refused(125, "no module c")


def test_failure_in_the_exit_is_found(stress, write):
    write("early.py", "")
    hook = "import ctypes; c = ctypes.CDLL(None); c.on_exit(c.abort, None)"
    write("late.py", AFTER.format(other="early", action=hook))
    failure = stress("imports", "--jobs", 1, "late", "early").assert_found("crash")
    assert (failure["phase"], order_of(failure)) == ("exit()", ["early", "late"])


def test_keep_going_and_ignore(stress, write):
    write("a.py", AFTER.format(other="b", action="raise KeyError('b came first')"))
    write("b.py", AFTER.format(other="a", action="raise ValueError('a came first')"))
    failures = stress("imports", "--runs", 6, "--keep-going", "a", "b").target["failures"]
    assert [(order_of(failure), failure["count"]) for failure in failures] == [
        (["a", "b"], 3),
        (["b", "a"], 3),
    ]
    known = write("known.txt", "".join(failure["signature"] + "\r\n" for failure in failures))
    assert stress("imports", "--ignore", known, "a", "b").status == 0


def test_runner_loads_no_cpp_library(stress, write):
    write(
        "probe.py",
        "maps = open('/proc/self/maps').read()\nassert '++.so' not in maps and '_ctypes' not in maps\n",
    )
    stress("imports", "probe").assert_clean(1)


def test_other_interpreter(stress, write, python):
    write("probe.py", "import sys\nassert sys.version_info[:2] == (3, 13)\n")
    stress("imports", "--python", python("3.13"), "probe", "json").assert_clean(2)


@pytest.mark.parametrize("source", ["import absent", "import os; os.abort()", "raise SystemExit(0)", "def"])
def test_module_that_fails_alone_cannot_be_tested(stress, write, source):
    write("broken.py", source)
    outcome = stress("imports", "json", "broken")
    outcome.assert_refused(125, "broken cannot be imported alone")
    assert outcome.target["failures"] == []


@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 2, "names of modules"),
        (["json", "json"], 2, "twice"),
        (["a/b.py"], 2, "no module name"),
        (["a..b"], 2, "no module name"),
        (["--preload", "os", "json"], 2, "--preload"),
        (["json", "absent"], 125, "no module absent"),
    ],
)
def test_wrong_input(stress, words, status, message):
    stress("imports", *words).assert_refused(status, message)


@pytest.mark.parametrize(
    "variant, facts, fix",
    [
        ("buggy", ["share __pybind11_internals", "_GLIBCXX_DEBUG: debug_layout.so"], "PYBIND11_BUILD_ABI"),
        (
            "buggy-allocator",
            ["libtcmalloc_minimal.so.4 supplies delete to libstdc++"],
            "own_allocator.so without",
        ),
        ("buggy-symbols", ["RTLD_GLOBAL", "its own: Registry::describe"], "-fvisibility=hidden"),
    ],
)
def test_scenario_is_found_and_explained(stress, variant, facts, fix):
    outcome = stress.search("--scenario", "import-order", "--variant", variant, runs=100)
    assert (outcome.status, outcome.failure["kind"], outcome.failure["confirmed"]) == (0, "crash", True)
    assert fix in outcome.failure["cause"]
    for fact in facts:
        assert fact in outcome.failure["explanation"]
    stress.assert_replays(outcome.failure)
    assert stress("replay", outcome.failure["replay"]).failure["cause"] == outcome.failure["cause"]


@pytest.mark.parametrize("variant", ["fixed", "fixed-allocator", "fixed-symbols"])
def test_fixed_scenario_is_clean(stress, variant):
    runs = clean_runs(8)
    stress.search("--scenario", "import-order", "--variant", variant, runs=runs).assert_clean(runs)


def test_clash_that_is_not_on_the_stack_is_a_fact_and_no_cause(stress, write, toolchain, tmp_path):
    for name, flags in ("one", "RTLD_GLOBAL"), ("two", "RTLD_LOCAL"):
        source = write(f"{name}.c", "int shared(void) { return 1; }\nint call(void) { return shared(); }\n")
        library = toolchain.library(source, "-O0")
        write(f"{name}.py", f"import ctypes\nctypes.CDLL({str(library)!r}, ctypes.{flags})\n")
    with open(tmp_path / "two.py", "a") as two:
        two.write(AFTER.format(other="one", action="__import__('os').abort()"))
    failure = stress("imports", "one", "two").assert_found("crash")
    assert "libtwo.so gets from libone.so, in the place of its own: shared" in failure["explanation"]
    assert failure["cause"] is None


@pytest.mark.slow
def test_type_bound_by_two_pybind11_modules(stress, write, toolchain, tmp_path):
    pybind11_version()  # Skips if there is none.
    for name in "one", "two":
        binding = f'PYBIND11_MODULE({name}, m) {{ pybind11::class_<Point>(m, "Point"); }}'
        source = write(f"{name}.cpp", f"#include <pybind11/pybind11.h>\nstruct Point {{}};\n{binding}\n")
        shutil.copy(toolchain.extension(source, "-O0", "-fvisibility=hidden"), tmp_path)
    assert "py::module_local()" in stress("imports", "one", "two").assert_found("exception")["cause"]

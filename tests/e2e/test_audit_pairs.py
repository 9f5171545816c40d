"""stress audit has two or three threads share an instance, or a module."""

import json
import shutil
import subprocess
import sys

import pytest

from .cases import with_packages
from .interpreters import SYSTEM
from .settings import CHECKOUT, PROGRAMS
from .test_audit import audit, kinds

ALL_FIXED = 31
RACES = [
    (1, "symtab", ("symtab.square", "symtab.square")),
    (2, "symtab", ("symtab.upper", "symtab.upper")),
    (4, "symtab.Vec", ("append", "append")),
    (8, "symtab.Vec", ("append", "total")),
    (16, "symtab.Vec", ("label=", "label=")),
]


@pytest.fixture
def symtab(stress, toolchain, tmp_path, python):
    def run(corrected, *options):
        source = PROGRAMS / "native/symtab.c"
        shutil.copy(
            toolchain.extension(source, "-O2", f"-DFIX={corrected}", python=python("3.14t")), tmp_path
        )
        return audit(stress, "--python", python("3.14t"), *options, "symtab", runs=12)

    return run


@pytest.fixture
def tally(toolchain, tmp_path):
    def install(*flags):
        shutil.copy(toolchain.extension(PROGRAMS / "native/tally.c", *flags), tmp_path)

    return install


@pytest.fixture
def shelf(toolchain, tmp_path):
    def install(*flags):
        shutil.copy(toolchain.extension(PROGRAMS / "native/shelf.c", *flags), tmp_path)

    return install


def results(target):
    teams = target["methods"]["pairs"] + target["methods"]["triples"]
    return {
        tuple(team[key] for key in ("first", "second", "third") if key in team): team["result"]
        for team in teams
    }


def test_callbacks_shared_arguments_registries_and_a_third_thread(stress, shelf, tmp_path):
    shelf()
    outcome, types = audit(stress, "shelf", runs=12)
    found = {**results(types["shelf.Shelf"]), **results(types["shelf"])}
    assert outcome.status == 1 and found["sit", "sit"] == "passed"
    assert found["sit", "sit", "sit"] == "failed"
    assert found["swap with callbacks", "swap with callbacks"] == "failed"
    assert found["shelf.weigh of a shared list", "a change to its argument"] == "failed"
    assert found["shelf.newest", "shelf.Shelf()"] == "failed"
    (failure,) = [each for each in types["shelf"]["failures"] if "weigh" in each["script"]]
    assert "progress" not in failure["explanation"]
    plain = [SYSTEM, "-Xdev", failure["script"]]
    assert subprocess.run(plain, capture_output=True).returncode < 0
    assert subprocess.run([*plain, "5", "locked"]).returncode == 0


def test_correct_code_passes_with_callbacks_and_a_third_thread(stress, shelf):
    shelf("-DFIXED")
    outcome, types = audit(stress, "--strict", "shelf")
    assert outcome.status == 0 and "triples" in outcome.output
    assert {result for target in types.values() for result in results(target).values()} == {"passed"}


@pytest.mark.slow
def test_libfuzzer_drives_the_long_campaigns(stress, shelf, tmp_path):
    shelf("-DFIXED")
    outcome, _ = audit(stress, "--strict", "--corpus", tmp_path / "corpus", "shelf", runs=1)
    assert outcome.status == 0
    assert {path.parents[1].name for path in tmp_path.glob("corpus/*/*/*")} == {"shelf", "shelf.Shelf"}


def test_a_result_that_no_serial_order_gives_is_a_warning(stress, tally):
    tally()
    outcome, types = audit(stress, "tally")
    target = types["tally.Tally"]
    assert (outcome.status, kinds(target)) == (0, [])
    warning = target["warnings"][0]
    assert warning["kind"] == "not-atomic" and warning["summary"].startswith("add and add on two threads")
    assert results(target)["add", "add"] == "not-atomic" and results(target)["total", "total"] == "passed"
    assert target["methods"]["uncalled"] == ["unlock"]
    assert "NotAtomic" in stress("replay", warning["replay"]).failure["summary"]
    assert "Could not call: unlock" in outcome.output and warning["script"] in outcome.output


def test_results_that_vary_anyway_and_refusals_are_no_warning(stress, tally, write):
    tally("-DREFUSES")
    calls = write(
        "mes tests é/test_it.py",
        b"\xef\xbb\xbfimport tally\r\nword = 'sesame'\r\ntally.Tally().unlock(word)\r\n",
    )
    outcome, types = audit(stress, "--strict", "--calls-from", calls.parent, "tally")
    assert outcome.status == 0 and set(results(types["tally.Tally"]).values()) == {"passed"}
    assert {"add", "ticket", "now", "unlock"} <= set(types["tally.Tally"]["methods"]["called"])


def test_bad_sources_of_calls(stress, tally, write):
    tally()
    audit(stress, "--calls-from", "absent.py", "tally")[0].assert_refused(2, "absent.py")
    audit(stress, "--calls-from", write("broken.py", "def ("), "tally")[0].assert_refused(2, "SyntaxError")


def in_package(source, **arguments):
    command = [
        sys.executable,
        "-B",
        "-c",
        f"import sys; sys.path.insert(0, {str(CHECKOUT / 'harness/python')!r})\n{source}",
    ]
    return subprocess.run(command, check=True, capture_output=True, text=True, **arguments).stdout


def test_known_calls_give_only_arguments_that_stay_inside():
    source = """
from lib import make as build
import os
size = 3
build({"n": size}, mode=build.FAST)
build("/etc/passwd"), build("http://x"), build(os.environ), build(unknown), build(host="h")
"""
    found = in_package(
        "import json; from gilstress.audit import examples\n"
        f"examples.read_source({source!r}, ['lib'], {{}})\n"
        "print(json.dumps(examples.examples['make']))"
    )
    assert json.loads(found) == [["{'n': 3}", "mode=lib.make.FAST"]]


def test_a_fenced_example_serves_constructors_with_the_same_parameter():
    text = "For example:\n\n    ```py\n    schema = lib.any()\n    lib.Reader(schema, 2)\n    ```\n"
    found = in_package(
        "import json; from gilstress.audit import examples\n"
        f"examples.read_docstring({text!r}, ['lib'], {{}})\n"
        "examples.share_examples({'Reader': 'schema', 'Writer': 'schema', 'Other': 'size'})\n"
        "print(json.dumps([examples.examples[name] for name in ('Reader', 'Writer', 'Other')]))"
    )
    assert json.loads(found) == [[["lib.any()", "2"]], [["lib.any()"]], []]


def test_no_lifecycle_raises_an_exception_of_its_own():
    """The audit would take that for the type's refusal, and say nothing."""
    names = in_package(
        "from gilstress.audit.lifecycles import *\n"
        "made = 'functools.partial(id, {})'.format\n"
        "recipe = Recipe('functools.partial', made(1), 'id', True, ['obj = ' + made(HELD)])\n"
        "sys.argv[1:] = ['2']\n"
        "for life in during_life(recipe):\n"
        "    exec(Writer(['functools'], 1, [], '').script('', life.body), {})\n"
        "    print(life.name)"
    )
    assert {"finalizer-gil", "reached", "collector"} <= set(names.split())


def test_a_stub_gives_a_signature():
    found = in_package(
        "from gilstress.audit import arguments\n"
        "arguments.read_stub('class zip:\\n    def __init__(\\n self, rows: list[int], size=1): ...')\n"
        "print([each.name for each in arguments.signatures(zip, 'zip')[0]])"
    )
    assert found == "['rows', 'size']\n"


def test_errors_lead_to_a_long_list_of_arguments():
    found = in_package(
        "from gilstress.audit.climbing import climb\n"
        "def make(a, b, c, d, e, table, size):\n"
        "    assert isinstance(table, dict), 'no table'\n"
        "    assert size == 8, 'a wrong size'\n"
        "def dial(a, host): pass\n"
        "print([climb(lambda texts: each(*map(eval, texts)), {}) for each in (make, dial)])",
    )
    assert found == repr([("{}",) * 6 + ("8",), None]) + "\n"


@pytest.mark.parametrize("subjects", [1, 2, 13, 100])
def test_slow_types_leave_time_for_the_later_ones(subjects):
    source = f"""
import io, types
from gilstress.audit.sharing import Clock, Finder
Clock.now = lambda: Clock.carried
finder = Finder(types.SimpleNamespace(namespace={{"io": io}}), 30, {subjects})
for _ in range({subjects}):
    finder.take_share_of_time("slow")
    print(finder.deadline - Clock.carried)
    Clock.carried = finder.deadline
"""
    shares = [float(line) for line in in_package(source).split()]
    assert sum(shares) == pytest.approx(30)
    assert min(shares) > 30 / subjects / 5


def test_a_probe_stops_between_attempts_at_its_deadline(tmp_path):
    source = """
from gilstress.audit.probe import Clock, Prober, Task
def take_long(attempt):
    Clock.carried += 100
    return attempt
task = Task(lambda: range(9), take_long, wanted=9)
Prober(".", list).run([task], Clock.now() + 250)
print(task.results)
"""
    assert in_package(source, cwd=tmp_path) == "[0, 1, 2]\n"


def test_the_processor_time_of_a_hang_is_counted_once(tmp_path):
    source = """
import signal, time
from gilstress.audit.probe import PATIENCE, Clock, Prober, Task
def spin_and_wait(_):
    while time.process_time() < PATIENCE / 2:
        pass
    signal.pause()
before = Clock.now()
Prober(".", list).run([Task(lambda: [0], spin_and_wait)])
print((Clock.now() - before) / PATIENCE)
"""
    assert float(in_package(source, cwd=tmp_path)) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("seconds", [0, 30])
def test_a_note_names_the_types_that_ran_out_of_time(tmp_path, seconds):
    source = f"""
import os
from gilstress.audit import survey
survey.OPERATION_SECONDS = {seconds}
os.environ["TMPDIR"] = os.path.abspath("scratch")
os.mkdir("scratch")
print(survey.survey(os.environ["TMPDIR"], "", "", ["_random"])["note"])
"""
    assert ("missed some for _random.Random." in in_package(source, cwd=tmp_path)) == (seconds == 0)


@pytest.mark.parametrize(
    "result, observer, verdict",
    [
        ("7", "0", "warning"),
        ("ValueError('corrupt data')", "0", "warning"),
        ("RuntimeError('not now')", "0", "none"),
        ("7", "leftover()", "none"),
        ("7", "obj[0]", "none"),  # A new block begins with an address in the heap of the thread that made it.
    ],
)
def test_a_refusal_or_uninitialized_memory_is_no_warning(result, observer, verdict):
    """The results that are checked here are those of no serial order."""
    source = f"""
import concurrent.futures, ctypes, io, itertools, random, re, threading, time
from gilstress.audit.races import RACING, TOOLS
exec(TOOLS + RACING.partition("def work(")[0])
random.seed(1)
time.sleep = lambda _: None
allocate, free = ctypes.pythonapi.PyMem_Malloc, ctypes.pythonapi.PyMem_Free
allocate.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
def leftover():
    block = allocate(496)
    content = ctypes.string_at(block + 480, 1)
    free(block)
    return content
make, OBSERVERS = lambda with_guests: [threading.get_ident()], [lambda k: lambda obj: {observer}]
try:
    check([lambda k, loan: len] * 2, [], [[0, 0], [0, {result}]])
    print("none")
except NotAtomic:
    print("warning")
"""
    assert in_package(source) == f"{verdict}\n"


def test_a_run_is_confined(stress, write, tmp_path):
    (tmp_path / "inside").mkdir()
    script = write(
        "reach.py",
        """import socket, subprocess
from gilstress.audit.confinement import landlock_version
open("inside/kept", "w").close()
calls = [socket.socket, lambda: subprocess.run("true")]
calls += [lambda: open("outside", "w")] * bool(landlock_version())
for call in calls:
    try:
        call()
    except PermissionError:
        continue
    raise AssertionError(call)
""",
    )
    stress.search(script, runs=2, env={"GILSTRESS_AUDIT_FOLDER": tmp_path / "inside"}).assert_clean(2)
    stress.search(script, runs=2).assert_found("exception")


@pytest.mark.slow
def test_all_races_of_symtab_in_one_audit(symtab):
    _, types = symtab(0)
    assert [pair for _, name, pair in RACES if results(types[name])[pair] in ("passed", "untried")] == []


@pytest.mark.slow
@pytest.mark.parametrize("race, name, pair", RACES)
def test_each_race_of_symtab(symtab, race, name, pair):
    _, types = symtab(ALL_FIXED - race)
    # A race that can come only once in a process may show with three threads before it does with two.
    found = [set(team) for team, result in results(types[name]).items() if result in ("failed", "not-atomic")]
    assert set(pair) in found


@pytest.mark.slow
def test_corrected_symtab_is_clean(symtab):
    outcome, types = symtab(ALL_FIXED, "--strict")
    assert outcome.status == 0
    assert {result for target in types.values() for result in results(target).values()} == {"passed"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, requirement, kind, method",
    [
        ("3.14t", "multidict==6.7.0", "MultiDict", "extend"),
        ("3.11.7", "zstandard==0.23.0", "ZstdDecompressor", "decompress"),
    ],
)
def test_a_reported_race_from_the_modules_name(stress, python, name, requirement, kind, method):
    interpreter = with_packages(python(name), name, (requirement,))
    _, types = audit(stress, "--python", interpreter, requirement.partition("=")[0], runs=12)
    assert any(
        results(target)[method, method] in ("failed", "not-atomic")
        for path, target in types.items()
        if path.endswith(f".{kind}")
    )


@pytest.mark.slow
def test_a_method_that_waits_for_contents_is_left_out(stress):
    outcome, types = audit(stress, "_queue", runs=1)
    methods = types["_queue.SimpleQueue"]["methods"]
    assert (outcome.status, methods["uncalled"]) == (0, ["get"])
    assert "get_nowait" in methods["called"]

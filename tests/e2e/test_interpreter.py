"""The interpreter stays the program's own: we make no schedule that it could not, and take nothing away.

In programs/interpreter/, the header `interpreters` may be `gil` or `free-threaded`, for only those builds.
"""

import resource
import shutil
import subprocess

import pytest

from .command import Outcome
from .interpreters import FREE_THREADED, SUPPORTED
from .programs import Program, discover
from .settings import CHECKOUT, PROGRAMS

USUAL = ["system", "3.15", "3.14t"]


def on(names: list[str], *values: object, prefix: str = "") -> list[object]:
    return [
        pytest.param(*values, name, id=prefix + name, marks=() if name in USUAL else pytest.mark.slow)
        for name in names
    ]


def interpreters_for(program: Program) -> list[str]:
    with_gil = [name for name in SUPPORTED if name not in FREE_THREADED]
    return {"gil": with_gil, "free-threaded": FREE_THREADED, None: SUPPORTED}[program.interpreters]


def notes(outcome: Outcome, kind: str) -> list[str]:
    return [note["summary"] for note in outcome.target["notes"] if note["kind"] == kind]


CASES = [
    case
    for program in discover("interpreter/*.py")
    for case in on(interpreters_for(program), program, prefix=f"{program.name}-")
]


@pytest.mark.parametrize(("program", "name"), CASES)
def test_program(stress, tmp_path, python, program: Program, name: str) -> None:
    script = shutil.copy(program.path, tmp_path)
    if program.expect == "clean":
        subprocess.run([python(name), script], check=True, capture_output=True)
    program.verify(stress, "--mode", "controlled", "--python", python(name), script, usual_runs=60)


DEEPEST = """
def deepest(depth):
    try:
        return deepest(depth + 1)
    except RecursionError:
        return depth
"""


@pytest.mark.parametrize("name", on(SUPPORTED))
def test_a_script_recurses_as_deeply_as_under_plain_python(stress, write, python, name: str) -> None:
    plain = subprocess.check_output([python(name), write("plain.py", DEEPEST + "print(deepest(0))")])
    script = write("same.py", DEEPEST + f"depth = deepest(0)\nassert depth == {int(plain)}, depth")
    stress.search("--python", python(name), script, runs=3).assert_clean(3)


def test_a_limit_on_address_space_from_the_shell(tmp_path) -> None:
    limit = 2 << 30
    command = [CHECKOUT / "stress", "--runs", "5", "--jobs", "1", PROGRAMS / "python/as_completed.py"]
    subprocess.run([CHECKOUT / "stress", "--version"], check=True)  # Any building happens without the limit.
    subprocess.run(
        command,
        cwd=tmp_path,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )


def test_numpy_draws_new_numbers_in_each_run(stress, write) -> None:
    script = write("draw.py", "import numpy.random\nassert numpy.random.randint(30) != 17")
    stress.assert_replays(stress.search(script, runs=1000).assert_found("exception"))


def test_numpy_keeps_a_seed_from_set_up(stress, write) -> None:
    write("seeding.py", "import numpy\nnumpy.random.seed(7)")
    check = "assert numpy.random.rand() == numpy.random.RandomState(7).rand()"
    stress.search(write("draw.py", f"import numpy, seeding\n{check}"), runs=5).assert_clean(5)


@pytest.mark.parametrize("name", on(FREE_THREADED))
@pytest.mark.parametrize("lead", ["", "print()\n"], ids=["in-set-up", "in-the-run"])
def test_note_names_the_extension_that_enables_the_gil(
    stress, write, toolchain, python, lead: str, name: str
) -> None:
    script = write("use.py", lead + "import needs_gil\nprint()")
    shutil.copy(toolchain.extension(PROGRAMS / "native/needs_gil.c", python=python(name)), script.parent)
    (note,) = notes(stress.search("--python", python(name), script, runs=3), "gil-enabled")
    assert "needs_gil" in note
    kept_off = stress.search("--python", python(name), script, runs=3, env={"PYTHON_GIL": 0})
    assert notes(kept_off, "gil-enabled") == []


@pytest.fixture
def heavy_package(write) -> None:
    write("heavy/__init__.py", "")
    write("heavy/part/__init__.py", "".join(f"from . import module{number}\n" for number in range(30)))
    for number in range(30):
        write(f"heavy/part/module{number}.py", "")


def test_note_names_an_import_that_each_run_repeats(stress, write, heavy_package) -> None:
    script = write("late.py", "import heavy\nprint()\nimport heavy.part")
    (note,) = notes(stress.search(script, runs=3), "repeated-import")
    assert "--preload heavy.part " in note
    assert notes(stress.search("--preload", "heavy.part", script, runs=3), "repeated-import") == []
    assert notes(stress.search("--no-snapshot", script, runs=3), "repeated-import") == []


def test_no_note_for_a_light_import(stress, write, heavy_package) -> None:
    script = write("light.py", "print()\nimport heavy")
    assert notes(stress.search(script, runs=3), "repeated-import") == []

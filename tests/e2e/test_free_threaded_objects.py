"""Objects that are destroyed twice, or used after they are freed, on free-threaded builds."""

import shutil
from pathlib import Path
from typing import Callable

import pytest

from .command import Stress
from .interpreters import FREE_THREADED
from .settings import PROGRAMS, SEARCH_RUNS, clean_runs
from .toolchain import Toolchain

Install = Callable[..., list]


@pytest.fixture(params=FREE_THREADED)
def install(
    request: pytest.FixtureRequest, python: Callable[[str], str], toolchain: Toolchain, tmp_path: Path
) -> Install:
    """Puts a program beside its extension, and returns the arguments that stress it."""
    interpreter = python(request.param)

    def install_program(name: str, *flags: str) -> list:
        shutil.copy(toolchain.extension(PROGRAMS / "native/holder.c", *flags, python=interpreter), tmp_path)
        script = shutil.copy(PROGRAMS / "free_threaded" / f"{name}.py", tmp_path)
        return ["--mode", "controlled", "--python", interpreter, script]

    return install_program


@pytest.mark.parametrize(
    "name, kind, summary, first_step",
    [
        (
            "read_while_replaced",
            "use-after-free",
            "Label was used after it had been freed",
            "frees the Label",
        ),
        ("replace_twice", "use-after-free", "list was written to after it had been freed", "frees the list"),
        ("read_dying_list", "double-dealloc", "list was destroyed twice", "destroys the list"),
    ],
)
def test_race_has_its_story(
    stress: Stress, install: Install, name: str, kind: str, summary: str, first_step: str
) -> None:
    failure = stress.search(*install(name), runs=SEARCH_RUNS).assert_found(kind)
    story = " ".join(failure["explanation"].split())
    assert summary in failure["summary"]
    assert "replace (holder.c:" in story.partition(first_step)[2]
    assert "critical section" in story and "PyObject_GC_UnTrack" not in story
    stress.assert_replays(failure)


@pytest.mark.parametrize("name", ["read_while_replaced", "replace_twice", "read_dying_list"])
def test_locked_twin_is_clean(stress: Stress, install: Install, name: str) -> None:
    runs = clean_runs(60)
    stress.search(*install(name, "-DLOCKED"), runs=runs).assert_clean(runs)


def test_legal_lives_are_clean(stress: Stress, install: Install) -> None:
    runs = clean_runs(10)
    stress.search(*install("legal_lives", "-DLOCKED"), runs=runs).assert_clean(runs)


@pytest.mark.parametrize("version", FREE_THREADED)
def test_replay_is_exact_with_aslr(stress: Stress, python: Callable[[str], str], version: str) -> None:
    program = PROGRAMS / "free_threaded/collection_order.py"
    failure = stress.search("--python", python(version), program, runs=1).assert_found("exception")
    for _ in range(2):
        again = stress("replay", failure["replay"], env={"GILSTRESS_KEEP_ASLR": 1})
        assert (again.failure["summary"], again.target["note"]) == (failure["summary"], None)


@pytest.mark.parametrize("name", FREE_THREADED)
def test_a_call_with_no_thread_state(stress, python, toolchain, write, tmp_path, name):
    shutil.copy(toolchain.extension(PROGRAMS / "native/careless.c", python=python(name)), tmp_path)
    script = write("main.py", "import careless\ncareless.allocate_without_gil()\n")
    cause = stress.search("--python", python(name), script, runs=2).assert_found("crash")["cause"]
    assert cause.startswith("allocate_without_gil") and "no thread state attached" in cause


@pytest.mark.parametrize("name", FREE_THREADED)
@pytest.mark.parametrize("call", ["pythonapi.PyObject_Size(c_void_p(8))", "CDLL(None).strlen(None)"])
def test_another_null_pointer_is_not_laid_to_the_thread_state(stress, python, write, name, call):
    script = write("main.py", f"from ctypes import *\n{call}\n")
    failure = stress.search("--python", python(name), script, runs=2).assert_found("crash")
    assert "thread state" not in failure["explanation"]

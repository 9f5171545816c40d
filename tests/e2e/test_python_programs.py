"""Python programs with known outcomes, some with native code of their own."""

import shutil
import subprocess

import pytest

from .interpreters import SUPPORTED, SYSTEM
from .programs import Program, discover
from .settings import PROGRAMS, SEARCH_RUNS
from .toolchain import output_of

ALL = discover("python/*.py")
ON_EVERY_INTERPRETER = [
    pytest.param(program, id=program.name, marks=() if program.interpreters == "all" else pytest.mark.slow)
    for program in ALL
]


@pytest.fixture
def install(tmp_path, toolchain):
    """Copies a program to the test's folder, with its native code beside it, and returns the copy."""

    def install_program(program, interpreter=SYSTEM):
        if program.needs and subprocess.run([interpreter, "-c", f"import {program.needs}"]).returncode:
            pytest.skip(f"no {program.needs}")
        if program.library:
            source, *flags = program.library.split()
            shutil.copy(
                toolchain.library(PROGRAMS / "native" / source, *flags, compiler=program.compiler), tmp_path
            )
        if program.extension:
            shutil.copy(
                toolchain.extension(PROGRAMS / "native" / program.extension, python=interpreter), tmp_path
            )
        return shutil.copy(program.path, tmp_path)

    return install_program


@pytest.mark.parametrize("program", ALL, ids=lambda program: program.name)
def test_embedded_interpreter(stress, install, program):
    program.verify(stress, install(program), usual_runs=30)


@pytest.mark.parametrize("name", SUPPORTED)
@pytest.mark.parametrize("program", ON_EVERY_INTERPRETER)
def test_chosen_interpreter(stress, install, python, program, name):
    script = install(program, python(name))
    program.verify(stress, "--mode", "controlled", "--python", python(name), script, usual_runs=20)


def test_python_as_a_program(stress):
    program = Program.read(PROGRAMS / "python/bug_check_then_act.py")
    program.verify(stress, "--", SYSTEM, program.path, usual_runs=30)


def test_chaos_mode_finds_a_deadlock(stress):
    outcome = stress.search("--mode", "chaos", PROGRAMS / "python/bug_abba.py", runs=SEARCH_RUNS)
    assert (outcome.status, outcome.failure["kind"]) == (1, "deadlock")


def test_chaos_mode_passes_a_correct_program(stress):
    stress.search("--mode", "chaos", PROGRAMS / "python/as_completed.py", runs=20).assert_clean(20)


def test_address_sanitizer_preloaded_as_for_plain_python(stress, install):
    program = Program.read(PROGRAMS / "python/bug_asan_overflow.py")
    script = install(program)
    sanitizer = {
        "LD_PRELOAD": output_of("gcc", "-print-file-name=libasan.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    failure = stress.search(script, runs=SEARCH_RUNS, env=sanitizer).assert_found(program.expect)
    assert program.summary in failure["summary"]

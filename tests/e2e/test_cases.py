"""Publicly reported bugs, latent in ordinary programs. tests/cases/README.md describes a case."""

import shutil
import subprocess

import pytest

from .cases import MANIFESTS, version_of, with_packages
from .interpreters import SUPPORTED
from .settings import CASES, FULL, REPLAYS, SEARCH_RUNS, clean_runs
from .toolchain import pybind11_version

BUGGY = [
    pytest.param(name, marks=[pytest.mark.slow] if "requires" in case else [])
    for name, case in MANIFESTS.items()
    if case["failure"]
]
CLEAN = [name for name, case in MANIFESTS.items() if not case["failure"]]


@pytest.fixture
def install(tmp_path, python):
    """Copies a case to the test's folder, builds its modules, and returns the arguments that name it."""

    def install_case(name, fixed=False):
        version = version_of(name, fixed)
        if version.needs_pybind11:
            pybind11_version()  # Skips if there is none.
        interpreter = with_packages(python(version.python), version.python, version.requires)
        folder = shutil.copytree(CASES / name, tmp_path / name)
        for command in version.build_commands(interpreter, folder):
            subprocess.run(command, check=True)
        return "--python", interpreter, folder / version.script.name

    return install_case


@pytest.mark.parametrize("name", BUGGY)
def test_bug_is_found_and_replays(stress, install, name):
    case = MANIFESTS[name]
    if "fixed_pybind11" in case and pybind11_version() >= tuple(map(int, case["fixed_pybind11"].split("."))):
        pytest.skip("this pybind11 has the fix")
    failure = stress.search(*install(name), runs=SEARCH_RUNS).assert_found(*case["kinds"])
    if failure["kind"] == "exception":
        assert case["failure"].partition(":")[2] in failure["summary"]
    assert [name for name in case.get("names", []) if name not in failure["explanation"]] == []
    stress.assert_replays(failure, times=max(REPLAYS, 2))


@pytest.mark.parametrize("name", BUGGY)
def test_correction_is_clean(stress, install, name):
    runs = clean_runs(15 if MANIFESTS[name].get("long") else 100)
    stress.search(*install(name, fixed=True), runs=runs).assert_clean(runs)


@pytest.mark.parametrize("interpreter", SUPPORTED if FULL else ["system", "3.13"])
@pytest.mark.parametrize("name", CLEAN)
def test_correct_program_is_clean(stress, python, tmp_path, name, interpreter):
    runs = clean_runs(30)
    folder = shutil.copytree(CASES / name, tmp_path / name)
    stress.search("--python", python(interpreter), folder / "natural.py", runs=runs).assert_clean(runs)

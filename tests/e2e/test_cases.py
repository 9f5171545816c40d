"""Publicly reported bugs, latent in ordinary programs. tests/cases/README.md describes a case."""

import json
import shutil

import pytest

from .interpreters import SUPPORTED
from .settings import CASES, FULL, REPLAYS, SEARCH_RUNS, clean_runs
from .toolchain import pybind11_version

MANIFESTS = {path.parent.name: json.loads(path.read_text()) for path in sorted(CASES.glob("*/case.json"))}
BUGGY = [name for name, case in MANIFESTS.items() if case["failure"]]
CLEAN = [name for name, case in MANIFESTS.items() if not case["failure"]]


@pytest.fixture
def install(tmp_path, toolchain):
    """Copies a case to the test's folder, builds its extension there, and returns the folder."""

    def install_case(name, *flags):
        folder = shutil.copytree(CASES / name, tmp_path / name)
        for source in (CASES / name).glob("*.cpp"):
            pybind11_version()  # Skips if there is none.
            shutil.copy(toolchain.extension(source, "-fvisibility=hidden", *flags), folder)
        return folder

    return install_case


@pytest.mark.parametrize("name", BUGGY)
def test_bug_is_found_and_replays(stress, install, python, name):
    case = MANIFESTS[name]
    if "fixed_pybind11" in case and pybind11_version() >= tuple(map(int, case["fixed_pybind11"].split("."))):
        pytest.skip("this pybind11 has the fix")
    outcome = stress.search(
        "--python", python(case["python"]), install(name) / "natural.py", runs=SEARCH_RUNS
    )

    failure = outcome.assert_found(*case["kinds"])
    if failure["kind"] == "exception":
        assert case["failure"].partition(":")[2] in failure["summary"]
    stress.assert_replays(failure, times=max(REPLAYS, 2))


@pytest.mark.parametrize("name", BUGGY)
def test_correction_is_clean(stress, install, python, name):
    case = MANIFESTS[name]
    interpreter = python(case["fixed_python"] or case["python"])
    folder = install(name, *case.get("fixed_flags", "").split())
    script = "natural.py" if case["fixed_python"] or "fixed_flags" in case else "fixed.py"
    runs = clean_runs(15 if case.get("long") else 100)
    stress.search("--python", interpreter, folder / script, runs=runs).assert_clean(runs)


@pytest.mark.parametrize("interpreter", SUPPORTED if FULL else ["system", "3.13"])
@pytest.mark.parametrize("name", CLEAN)
def test_correct_program_is_clean(stress, install, python, name, interpreter):
    runs = clean_runs(30)
    stress.search("--python", python(interpreter), install(name) / "natural.py", runs=runs).assert_clean(runs)

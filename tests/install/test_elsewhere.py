"""The wheel on other systems, from other installers and on other builds of Python. ci/nightly runs these."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from e2e.command import Stress
from e2e.interpreters import SYSTEM
from e2e.programs import Program
from e2e.settings import CHECKOUT, PROGRAMS, SEARCH_RUNS

from . import old_glibc
from .ways import artefact, conda_environment, make_environment, run, wheel

pytestmark = pytest.mark.slow

TESTS_OF_THE_RUNTIME = (
    "c_programs python_programs snapshot late_snapshot spins native_races processes".split()
)


def assert_finds_and_replays(folder: Path, prefix: Path) -> None:
    """Two Python programs with a bug, and then PyOpenCL's crash."""
    gilstress = Stress(folder, prefix / "bin/gilstress")
    for name in "check_then_act", "abba":
        program = Program.read(PROGRAMS / f"python/bug_{name}.py")
        program.verify(gilstress, shutil.copy(program.path, folder), usual_runs=30)
    crash = gilstress("--scenario", "pyopencl-nanny", "--variant", "pybind11", "--jobs", 1)
    assert (crash.status, crash.failure["kind"], crash.failure["confirmed"]) == (0, "double-dealloc", True)


@pytest.mark.parametrize(
    ("release", "glibc"), [("bullseye", "2.31"), ("bookworm", "2.36"), ("trixie", "2.41")]
)
def test_on_a_fresh_debian(release: str, glibc: str) -> None:
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("no right to mount a file system")
    output = run(CHECKOUT / "ci/in-debian", release, "ci/try-packages", "dist")
    assert f"the wheel works on glibc {glibc}\n" in output


def test_the_runtime_on_glibc_2_28(tmp_path: Path) -> None:
    prefix = old_glibc.make(tmp_path / "old")
    assert "glibc 2.28," in run(prefix / "bin/gilstress", "doctor", env={"PATH": "/nonexistent"})
    variables = {
        **os.environ,
        "GILSTRESS_TEST_INSTALLED": prefix,
        "PATH": f"{prefix}/compilers:{os.environ['PATH']}",
    }
    files = [CHECKOUT / f"tests/e2e/test_{name}.py" for name in TESTS_OF_THE_RUNTIME]
    options = ["-q", "-pno:cacheprovider", f"--basetemp={tmp_path}/tests", "-k", "not chosen_interpreter"]
    print(run(SYSTEM, "-m", "pytest", *options, *files, env=variables))


def test_uv(tmp_path: Path) -> None:
    tools = make_environment(tmp_path / "tools")
    run(tools / "bin/python", "-m", "pip", "install", "uv")
    uv = [tools / "bin/uv", "--no-cache", "--offline"]
    run(*uv, "venv", "--python", SYSTEM, tmp_path / "env")
    run(*uv, "pip", "install", "--python", tmp_path / "env/bin/python", artefact("*.whl"))
    assert_finds_and_replays(tmp_path, tmp_path / "env")

    as_a_tool = tmp_path / "as-a-tool"
    folders = {"UV_TOOL_DIR": as_a_tool / "tools", "UV_TOOL_BIN_DIR": as_a_tool / "bin"}
    run(*uv, "tool", "install", "--python", SYSTEM, artefact("*.whl"), env={**os.environ, **folders})
    assert_finds_and_replays(as_a_tool, as_a_tool)


def test_conda(tmp_path: Path) -> None:
    prefix = conda_environment(tmp_path / "env", "python=3.13.*=*_cp313", "pip")
    run(prefix / "bin/python", "-m", "pip", "install", "--no-index", artefact("*.whl"))
    assert_finds_and_replays(tmp_path, prefix)


def bolted_python(folder: Path) -> Path:
    """As in uv's interpreters, BOLT moves some functions to a second segment of code."""
    run(CHECKOUT / "harness/install-packages", "--install", "bolt-19", "libexpat1-dev", "zlib1g-dev")
    config = Path(sysconfig.get_config_var("LIBPL"))
    parts = [config / "python.o", config / sysconfig.get_config_var("LIBRARY"), "-lexpat", "-lz", "-lm"]
    run(
        "cc",
        "-no-pie",
        "-fno-lto",
        "-Wl,--emit-relocs,--export-dynamic",
        *parts,
        "-o",
        folder / "python3-plain",
    )
    moved = "--funcs=.*gil.*,PyEval_.*Thread,PyThread_.*,gc_collect.*,_?PyObject_GC_.*,subtype_dealloc.*"
    run("llvm-bolt-19", folder / "python3-plain", moved, "--no-threads", "-o", folder / "python3")
    return folder / "python3"


def test_an_interpreter_with_two_segments_of_code(tmp_path: Path) -> None:
    python = bolted_python(tmp_path)
    assert len(re.findall(r"LOAD .* R.E ", run("readelf", "--wide", "--segments", python))) > 1
    gilstress = Stress(tmp_path, wheel(tmp_path / "env") / "bin/gilstress")
    for name, kind in ("abba", "deadlock"), ("check_then_act", "exception"):
        script = PROGRAMS / f"python/bug_{name}.py"
        plain, bolted = (
            gilstress.search("--python", each, script, runs=SEARCH_RUNS).assert_found(kind)
            for each in (tmp_path / "python3-plain", python)
        )
        for field in "fingerprint", "first_run", "explanation":
            assert bolted[field] == plain[field]
        gilstress.assert_replays(bolted)

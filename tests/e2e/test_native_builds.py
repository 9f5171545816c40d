"""The ways in which the docs tell a user to build an extension, with gcc and with clang."""

import shutil
from pathlib import Path

import pytest

from .command import Stress, Write
from .settings import PROGRAMS
from .suite import Suite
from .toolchain import Toolchain

COVERAGE = {
    "gcc": "-fsanitize-coverage=trace-pc",
    "clang": "-fsanitize-coverage=trace-pc-guard,trace-loads,trace-stores",
}
CONFTEST = """
import ctypes, pathlib, pytest

library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libcounter.so")))

@pytest.fixture
def counter():
    return library
"""
TESTS = """
import threading, pytest

def test_plain(counter):
    counter.count(1)

@pytest.mark.stress(runs=500, seed=1)
def test_race(counter):
    threads = [threading.Thread(target=counter.count, args=(3,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counter.total() == 6
"""


@pytest.mark.parametrize("compiler", COVERAGE)
def test_coverage_build_under_pytest(suite: Suite, toolchain: Toolchain, compiler: str) -> None:
    library = toolchain.library(PROGRAMS / "native/counter.c", COVERAGE[compiler], compiler=compiler)
    shutil.copy(library, suite.folder)
    suite.write("conftest.py", CONFTEST)
    suite.write("test_counter.py", TESTS)
    session = suite()
    assert session.outcomes["test_plain"] == "passed"
    assert session.failure("test_race")["kind"] == "exception"


@pytest.mark.parametrize("compiler", COVERAGE)
def test_coverage_build_under_audit(
    stress: Stress, toolchain: Toolchain, tmp_path: Path, compiler: str
) -> None:
    source = PROGRAMS / "native/lives.c"
    shutil.copy(toolchain.extension(source, COVERAGE[compiler], compiler=compiler), tmp_path)
    outcome = stress("audit", "--runs", 1, "--seed", 1, "--jobs", 1, "lives")
    assert outcome.status == 0
    assert any(target["runs"] for target in outcome.result["targets"])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_stacks_have_lines_and_inlined_frames(
    stress: Stress, toolchain: Toolchain, write: Write, compiler: str
) -> None:
    source = PROGRAMS / "native/faulty_inline.cpp"
    library = toolchain.library(source, compiler=compiler)
    script = write("fault.py", f"import ctypes\nctypes.CDLL({str(library)!r}).take_from(None)\n")
    outcome = stress.search(script, runs=1)
    outcome.assert_found("crash")
    lines = [line.partition(" // ")[2] for line in source.read_text().splitlines()]
    for function, remark in ("peek", "fault"), ("take", "inlined call"), ("take_from", "outer call"):
        assert f"{function} ({source.name}:{lines.index(f'the {remark}') + 1})" in outcome.stdout

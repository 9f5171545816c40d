"""That a missing interpreter or tool fails CI, and that CI installs every interpreter that a test names."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from .interpreters import SUPPORTED, SYSTEM
from .settings import CASES, CHECKOUT

SKIPPING = {
    "in a test": "def test_it(): pytest.skip('no tool')",
    "in a fixture": "@pytest.fixture\ndef tool(): pytest.skip('no tool')\ndef test_it(tool): pass",
    "by a mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test_it(): pass",
    "of a module": "pytest.importorskip('no_such_module')",
}
LISTED = """
@pytest.mark.parametrize("name", ["greenlets-3.9"])
def test_chosen_interpreter(name): pytest.skip({!r})
"""


def run_pytest(folder: Path, source: str, skips: str) -> subprocess.CompletedProcess[str]:
    (folder / "test_it.py").write_text(f"import pytest\n{source}\n")
    (folder / "test_other.py").write_text("def test_other(): pass\n")
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "tests"), "GILSTRESS_TEST_SKIPS": skips}
    command = [SYSTEM, "-B", "-m", "pytest", "-p", "e2e.skips"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("where", SKIPPING)
def test_unexpected_skip_fails(tmp_path: Path, where: str) -> None:
    done = run_pytest(tmp_path, SKIPPING[where], "expected")
    assert done.returncode != 0
    assert "Unexpected skip" in done.stdout


def test_listed_skip_passes_only_with_its_listed_reason(tmp_path: Path) -> None:
    assert run_pytest(tmp_path, LISTED.format("no greenlet"), "expected").returncode == 0
    assert run_pytest(tmp_path, LISTED.format("no Python 3.9"), "expected").returncode == 1
    assert run_pytest(tmp_path, LISTED.format("no Python 3.9"), "any").returncode == 0


def test_ci_can_install_every_interpreter_that_a_test_names() -> None:
    installed = set(re.findall(r"(?m)^(\S+) python=", (CHECKOUT / "ci/pythons").read_text()))
    installed |= {re.sub(r"^(\d+\.\d+)\.\d+", r"\1", name) for name in installed}
    cases = [json.loads(path.read_text()) for path in CASES.glob("*/case.json")]
    named = {case.get(field) for case in cases for field in ("python", "fixed_python")} | set(SUPPORTED)
    assert named - installed <= {None, "system", "debug"}

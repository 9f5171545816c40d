"""ci/conformance: its quick part, and that it can fail."""

import json
import subprocess

import pytest

from .settings import CHECKOUT, PATIENCE

MODULE = "test_fileio"
TEST = "test.test_fileio.CAutoFileTests.testSeekTell"


@pytest.fixture
def conformance(tmp_path):
    def run(*arguments):
        command = [CHECKOUT / "ci/conformance", "--out", tmp_path / "out", "--python", "system", *arguments]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE)
        print(done.stdout, done.stderr)
        return done

    return run


def test_the_quick_part_has_no_new_difference(conformance):
    done = conformance("--quick")
    assert done.returncode == 0
    assert done.stdout.endswith("conformance: passed\n")


def test_a_listed_difference_that_does_not_run_fails(conformance, write):
    done = conformance(MODULE, "--known", write("known", f"* {TEST}Gone A reason.\n"))
    assert done.returncode == 1
    assert f"{TEST}Gone is listed, but did not run" in done.stdout


def test_a_difference_fails_until_it_is_listed(conformance, write, tmp_path):
    """The difference is a test that the stored plain outcomes have, and that does not exist under control."""
    plain = {f"{TEST}Plainly": ["passed", ""]}
    assert conformance(MODULE).returncode == 0
    stored = tmp_path / f"out/system/{MODULE}.plain.json"
    stored.write_text(json.dumps({**json.loads(stored.read_text()), **plain}))

    done = conformance(MODULE, "--reuse-plain")
    assert done.returncode == 1
    assert f"FAILED system {TEST}Plainly passed plainly, and not run under control" in done.stdout
    known = write("known", f"system {TEST}Plainly A reason.\n")
    assert conformance(MODULE, "--reuse-plain", "--known", known).returncode == 0


def test_a_listed_difference_needs_a_reason(conformance, write):
    done = conformance(MODULE, "--known", write("known", f"* {TEST}\n"))
    assert (done.returncode, "REASON" in done.stderr) == (125, True)

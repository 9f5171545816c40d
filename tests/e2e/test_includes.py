"""The check that ci/lint makes of the direction of includes."""

import subprocess
import sys

import pytest

from .settings import CHECKOUT


def check(harness):
    return subprocess.run(
        [sys.executable, CHECKOUT / "ci/includes.py", harness], capture_output=True, text=True
    )


def test_the_tree_has_no_include_that_points_up():
    outcome = check(CHECKOUT / "harness")
    assert (outcome.returncode, outcome.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("runtime/sched/strategies/new.c", "runtime/cpython/python.h"),
        ("report/new.c", "analysis/explain.h"),
        ("runtime/base/new.h", "common/util.h"),
        ("unlisted/new.c", "common/util.h"),
    ],
)
def test_an_include_that_points_up_is_named(write, tmp_path, source, header):
    write(source, f'#include "{header}"\n')
    outcome = check(tmp_path)
    assert outcome.returncode == 1
    assert source in outcome.stderr

"""Wrong usage exits with 2, and what cannot be tested with 125. Each message names the culprit."""

import os
import shutil

import pytest

from .settings import PROGRAMS

HARMLESS = PROGRAMS / "c/mutex_excludes.c"


def test_no_target(stress):
    stress().assert_refused(2)


def test_unknown_flag(stress, write):
    stress("--frobnicate", write("script.py", "")).assert_refused(2, "--frobnicate")


@pytest.mark.parametrize(
    "option, value",
    [
        ("--runs", "many"),
        ("--runs", "-1"),
        ("--time", "soon"),
        ("--jobs", "2x"),
        ("--cpus", "0"),
        ("--cpus", "1025"),
        ("--shard", "0/2"),
        ("--shard", "3/2"),
        ("--mode", "wild"),
        ("--expect", "miracle"),
        ("--finalize", "sometimes"),
    ],
)
def test_bad_option_value(stress, write, option, value):
    stress(option, value, write("script.py", "")).assert_refused(2, option)


def test_unknown_scenario(stress):
    stress("--scenario", "no-such-scenario").assert_refused(2, "no-such-scenario")


def test_missing_script(stress):
    stress("absent.py").assert_refused(2, "absent.py")


def test_syntax_error(stress, write):
    stress(write("broken.py", "import os\n\ndef (:\n")).assert_refused(2, "broken.py", "SyntaxError")


def test_notebook_that_is_not_json(stress, write):
    stress(write("book.ipynb", '{"cells": [')).assert_refused(2, "book.ipynb")


def test_failing_import(stress, write):
    stress(write("script.py", "import no_such_module\n")).assert_refused(125, "no_such_module")


def test_missing_interpreter(stress, write, tmp_path):
    stress("--python", tmp_path / "absent-python", write("script.py", "")).assert_refused(
        125, "absent-python"
    )


def test_program_without_a_loader(stress, toolchain):
    stress("--", toolchain.program(HARMLESS, "-static")).assert_refused(125, "static")


def test_program_that_changes_user(stress, toolchain, tmp_path):
    program = shutil.copy(toolchain.program(HARMLESS), tmp_path)
    if os.geteuid() == 0:
        os.chown(program, 65534, -1)  # The loader minds the bit only if it changes the user.
    os.chmod(program, 0o4755)
    stress("--", program).assert_refused(125, "setuid")

"""A script sees what it would see under plain python."""

import json
import subprocess

import pytest

from .interpreters import SYSTEM
from .settings import PROGRAMS, SEARCH_RUNS
from .toolchain import output_of

REPORT_SURROUNDINGS = '''"""The docstring."""
import json, os, sys

facts = {
    "argv": sys.argv,
    "name": __name__,
    "doc": __doc__,
    "file": __file__,
    "package": __package__,
    "spec": __spec__ and __spec__.name,
    "is_main": vars(sys.modules["__main__"]) is globals(),
    "first_path": sys.path[0],
    "cwd": os.getcwd(),
    "prefix": sys.prefix,
    "executable": os.path.realpath(sys.executable),
    "text": "café",
}
with open("facts.json", "w") as file:
    json.dump(facts, file)
'''


@pytest.fixture
def assert_as_plain(stress, tmp_path):
    """Runs a command line under plain python and under stress, and compares the facts that each wrote."""

    def take_facts():
        path = tmp_path / "facts.json"
        facts = json.loads(path.read_text())
        path.unlink()
        return facts

    def compare(*arguments, plain=SYSTEM, options=(), env=None):
        subprocess.run([plain, *arguments], cwd=tmp_path, check=True)
        expected = take_facts()
        stress.search(*options, *arguments, runs=3, env=env).assert_clean(3)
        assert take_facts() == expected

    return compare


@pytest.fixture
def venv(tmp_path):
    """A virtual environment that alone holds the module `only_here`."""
    folder = tmp_path / "venv"
    subprocess.run([SYSTEM, "-m", "venv", "--without-pip", folder], check=True)
    packages = output_of(folder / "bin/python", "-c", "import site; print(site.getsitepackages()[0])")
    (folder / packages / "only_here.py").touch()
    return folder


def notebook(*cells):
    """Each cell is a (type, source) pair."""
    cells = [{"cell_type": kind, "metadata": {}, "source": source, "outputs": []} for kind, source in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


@pytest.mark.parametrize("name", ["script.py", "below/script.py", "my projects/été à Zürich.py"])
def test_script_path(assert_as_plain, write, name):
    write(name, REPORT_SURROUNDINGS)
    assert_as_plain(name)


def test_script_behind_a_link(assert_as_plain, write, tmp_path):
    (tmp_path / "link.py").symlink_to(write("below/script.py", REPORT_SURROUNDINGS))
    assert_as_plain("link.py")


def test_arguments_after_the_script_are_its_own(assert_as_plain, write):
    assert_as_plain(write("script.py", REPORT_SURROUNDINGS), "--runs", "7", "", "two words", "--", "-m", "é")


@pytest.mark.parametrize("module, path", [("tool", "tool.py"), ("package", "package/__main__.py")])
def test_module(assert_as_plain, write, module, path):
    write("package/__init__.py", "")
    write(path, REPORT_SURROUNDINGS)
    assert_as_plain("-m", module, "--seed", "argument")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(REPORT_SURROUNDINGS.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(REPORT_SURROUNDINGS.encode("utf-8-sig"), id="bom"),
        pytest.param(f"# coding: latin-1\n{REPORT_SURROUNDINGS}".encode("latin-1"), id="latin-1"),
        pytest.param(REPORT_SURROUNDINGS.rstrip().encode(), id="no-final-newline"),
    ],
)
def test_source_encoding(assert_as_plain, write, content):
    assert_as_plain(write("script.py", content))


def test_future_import_reaches_past_the_snapshot(stress, write):
    script = write("script.py", "from __future__ import annotations\nimport os\nvalue: Undefined = os.sep\n")
    stress.search(script, runs=3).assert_clean(3)


def test_active_virtual_environment(assert_as_plain, write, venv):
    script = write("script.py", REPORT_SURROUNDINGS + "import only_here\n")
    assert_as_plain(script, plain=venv / "bin/python", env={"VIRTUAL_ENV": venv})


def test_virtual_environment_by_its_interpreter(assert_as_plain, write, venv):
    script = write("script.py", REPORT_SURROUNDINGS + "import only_here\n")
    assert_as_plain(script, plain=venv / "bin/python", options=["--python", venv / "bin/python"])


def test_python_option_beats_the_active_environment(assert_as_plain, write, venv):
    script = write("script.py", REPORT_SURROUNDINGS)
    assert_as_plain(script, options=["--python", SYSTEM], env={"VIRTUAL_ENV": venv})


def test_notebook_runs_its_code_cells_in_order(stress, write, tmp_path):
    content = notebook(
        ("code", ["import pathlib\n", "order = 'first'"]),
        ("markdown", ["% Neither code nor a magic."]),
        ("code", "order += (' %s'\n% 'second')"),
        ("code", []),
        ("code", ["pathlib.Path('order').write_text(order)"]),
    )
    stress.search(write("Book.IPYNB", content), runs=3).assert_clean(3)
    assert (tmp_path / "order").read_text() == "first second"


def test_notebook_has_display_and_keeps_future_imports(stress, write):
    write("shows.py", "def show(value):\n    return display(value)\n")
    content = notebook(
        ("code", "def eager(x: 1 + 1): pass"),
        ("code", "from __future__ import annotations"),
        ("code", "import shows"),
        ("code", "import os\ndef lazy(x: Undefined): pass\nassert shows.show({'a': 1}) is None"),
        ("code", "display('b', 2, display_id=True).update(3)"),
        ("code", "assert (eager.__annotations__, lazy.__annotations__) == ({'x': 2}, {'x': 'Undefined'})"),
        ("code", "raise SystemExit(3)"),
    )
    failure = stress.search(write("book.ipynb", content), runs=1).assert_found("exit-status")
    with open(failure["output"]) as output:
        assert "{'a': 1}\n'b'\n2\n3\n" in output.read()
    stress.search(write("script.py", "display(1)"), runs=1).assert_found("exception")


def test_race_in_a_notebook_is_found(stress, write):
    book = write("book.ipynb", notebook(("code", (PROGRAMS / "python/bug_abba.py").read_text())))
    stress.assert_replays(stress.search(book, runs=SEARCH_RUNS).assert_found("deadlock"))


def test_ipython_syntax_in_a_notebook_is_refused(stress, write):
    book = write("book.ipynb", notebook(("code", ["import os"]), ("code", ["%timeit os.getpid()"])))
    stress.search(book, runs=3).assert_refused(2, "magic")


def test_each_run_has_an_empty_temporary_folder(stress, write):
    script = write(
        "script.py",
        "import os, tempfile\n"
        "assert os.listdir(os.environ['TMPDIR']) == []\n"
        "assert os.listdir(tempfile.gettempdir()) == []\n"
        "tempfile.mkstemp(dir=tempfile.mkdtemp())\n",
    )
    stress.search(script, runs=20, jobs=2).assert_clean(20)


def test_output_of_passing_runs_is_not_shown(stress, write):
    script = write("script.py", "import sys\nprint('chatter')\nprint('chatter', file=sys.stderr)\n")
    outcome = stress.search(script, runs=3)
    outcome.assert_clean(3)
    assert "chatter" not in outcome.output

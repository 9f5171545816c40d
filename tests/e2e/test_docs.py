"""Runs the commands that README.md and the manual show, and follows their links.

A command is an indented line, or one in a `sh` block, that starts with one of PROGRAMS. It must exit 0,
or 1 if it is a replay, unless its comment says "exits N".
"""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from .interpreters import SYSTEM
from .settings import CHECKOUT, PATIENCE
from .suite import Suite, plugin_environment
from .toolchain import pybind11_version

PROGRAMS = ("./stress", "../../stress", "gilstress", "pytest", "cc", "cd", "cp", "patch", "./build.sh")
PYBIND11_EXAMPLE = ("cp -r examples/pybind11 untrack", 0)

# The manual speaks of the reader's own program.
READERS_PROGRAM = """
import threading

def test_cache():
    thread = threading.Thread(target=dict)
    thread.start()
    thread.join()

if __name__ == "__main__":
    test_cache()
"""


def commands_of(page):
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    text = re.sub(r"(?ms)^```sh\n(.*?)^```", lambda block: re.sub("(?m)^", "    ", block[1]), text)
    found = []
    for line in re.findall(r"(?m)^    (\S.*)", re.sub(r"(?ms)^```.*?^```", "", text)):
        command, _, comment = line.partition(" # ")
        stated = re.search(r"exits (\d+)", comment)
        if command.split()[0] in PROGRAMS:
            found.append((command.strip(), int(stated[1]) if stated else int(" replay " in command)))
    return found


class Reader:
    """A shell in a folder that looks like a checkout, with gilstress and pytest as if installed."""

    def __init__(self, folder):
        self.cwd = folder / "checkout"
        shutil.copytree(CHECKOUT / "examples", self.cwd / "examples")
        # A search for so many seconds becomes one of a few runs.
        stress = f"""case "$*" in replay*|imports*|*--scenario*) ;; *) set -- --runs 20 "$@" ;; esac
exec {shlex.quote(str(CHECKOUT / "stress"))} --jobs 1 "$@"
"""
        self.add_program(self.cwd / "stress", stress)
        self.add_program(folder / "bin/gilstress", stress)
        self.add_program(folder / "bin/pytest", f'exec {SYSTEM} -m pytest "$@"')
        (folder / "bin/python3").symlink_to(SYSTEM)
        # A suite's search ends when its tests have failed, however slow the machine is.
        self.environment = plugin_environment(
            PATH=f"{folder / 'bin'}:{os.environ['PATH']}", PYTEST_ADDOPTS="--stress-budget=600"
        )

    def add_program(self, path, script):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def follow(self, commands):
        """Returns all that they print."""
        output = ""
        for command, status in commands:
            print("$", command)
            if command.startswith("cd "):
                self.cwd /= shlex.split(command)[1]
                continue
            done = subprocess.run(
                command,
                shell=True,
                cwd=self.cwd,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=PATIENCE,
            )
            print(done.stdout, done.stderr)
            assert done.returncode == status, command
            output += done.stdout
        return output


def anchors_of(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def test_every_link_leads_somewhere_and_every_page_is_listed():
    manual = sorted(CHECKOUT.glob("docs/*.md"))
    pages = [
        CHECKOUT / "README.md",
        *manual,
        *CHECKOUT.glob("scenarios/*/*.md"),
        *CHECKOUT.glob("tests/*/*.md"),
    ]
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(CHECKOUT)}: {link}")
    assert not broken
    assert [page.name for page in manual if f"(docs/{page.name}" not in prose_of(pages[0])] == []


def assert_shows(page, output):
    """Each line of the page's `text` blocks is in the output, but for spacing, runs, seconds and "..."."""
    printed = " ".join(output.replace(str(CHECKOUT / "stress"), "./stress").split())
    blocks = re.findall(r"(?ms)^```text\n(.*?)^```", (CHECKOUT / page).read_text(encoding="utf-8"))
    assert blocks
    for line in "".join(blocks).splitlines():
        parts = re.split(r"\.\.\.|on run \d+ \(.*? s\)|gilstress(?= replay)", " ".join(line.split()))
        assert re.search(".*?".join(map(re.escape, parts)), printed), line


def test_readme(tmp_path):
    assert_shows("README.md", Reader(tmp_path).follow(commands_of("README.md")))


def test_tutorial(tmp_path):
    commands = commands_of("docs/tutorial.md")
    assert [status for command, status in commands if command.startswith("pytest")] == [0, 1, 1, 0]
    assert_shows("docs/tutorial.md", Reader(tmp_path).follow(commands))

    page = (CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")
    sources = "".join(path.read_text() for path in (CHECKOUT / "examples/tutorial").glob("*.p*"))
    for listing in re.findall(r"(?ms)^```(?:python|diff)\n(.*?)^```", page):
        assert listing in sources


@pytest.mark.slow
def test_the_commands_of_the_other_pages(tmp_path):
    """With stand-ins for the reader's own files and packages."""
    reader = Reader(tmp_path)
    scenario = (CHECKOUT / "docs/scenarios.md").read_text(encoding="utf-8")
    files = {
        "test_cache.py": READERS_PROGRAM,
        "tests/test_pool.py": "import unittest\nclass Pool(unittest.TestCase):\n    def test(self): pass\n",
        "known-failures.txt": "Id      exception:KeyError:cache:lookup@3f9a12\n",
        "path/to/folder/scenario.json": re.search(r"(?ms)^```json\n(.*?)^```", scenario)[1],
        "path/to/folder/driver.py": re.search(r"(?ms)^```python\n(.*?)^```", scenario)[1],
        **dict.fromkeys(["torch.py", "ray.py", "pyarrow.py", "mypackage/_core.py"], ""),
    }
    for name, text in files.items():
        (reader.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (reader.cwd / name).write_text(text)
    reader.add_program(reader.cwd / "server", "true")
    subprocess.run([SYSTEM, "-m", "venv", "--without-pip", reader.cwd / ".venv"], check=True)
    reader.environment["PYTEST_ADDOPTS"] = "--stress-runs=5 test_cache.py"
    for page in "scenarios", "programs", "replays", "reports", "imports", "free-threading":
        reader.follow(commands_of(f"docs/{page}.md"))
    commands = commands_of("docs/pytest.md")
    reader.follow(commands[: commands.index(PYBIND11_EXAMPLE)])


def test_pybind11_example_fails_before_the_fix_and_passes_after(tmp_path, toolchain):
    """With the system's pybind11, and with that release's one missing call added."""
    if pybind11_version() >= (2, 10, 4):
        pytest.skip("this pybind11 has the fix")
    example = CHECKOUT / "examples/pybind11"
    header = shutil.copytree("/usr/include/pybind11", tmp_path / "fixed/pybind11") / "detail/class.h"
    start = "void pybind11_object_dealloc(PyObject *self) {"
    fix = "if (PyType_IS_GC(Py_TYPE(self))) PyObject_GC_UnTrack(self);"
    header.write_text(header.read_text().replace(start, start + fix))
    suite = Suite(tmp_path, SYSTEM)
    shutil.copytree(example, suite.folder, dirs_exist_ok=True)

    def with_pybind11(*flags):
        shutil.copy(toolchain.extension(example / "spool.cpp", "-O0", "-g0", *flags), suite.folder)
        return suite("--stress-runs=60")

    failure = with_pybind11().failure("test_collection_during_destructor")
    assert (failure["kind"], failure["confirmed"]) == ("double-dealloc", True)
    with_pybind11(f"-I{tmp_path / 'fixed'}").assert_clean("test_collection_during_destructor", 60)


@pytest.mark.slow
def test_pybind11_example_on_the_releases(tmp_path):
    commands = commands_of("docs/pytest.md")
    reader = Reader(tmp_path)
    reader.environment["PYTEST_ADDOPTS"] = "--stress-runs=200"  # A clean search would use a whole budget.
    reader.follow(commands[commands.index(PYBIND11_EXAMPLE) :])

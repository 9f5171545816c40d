"""The GitHub Action, on a stand-in for the runner. Searches end by --runs, never by the time."""

import html
import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from e2e.command import Stress
from e2e.settings import CHECKOUT, PROGRAMS

from .ways import cmake, conda_environment, make_environment, run, wheel
from .workflow import ACTION, Workflow

pytestmark = pytest.mark.xdist_group("action")

RACE = """\
import threading

jobs = ["only one"]

def has_work():
    return len(jobs) > 0

def take_next():
    return jobs.pop()

def take():
    if has_work():
        take_next()

def main():
    jobs[:] = ["only one"]
    threads = [threading.Thread(target=take) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
"""
FIXED = RACE.replace("    if has_work():", "    for _ in ():")
SEARCH = "gilstress --jobs 1 --runs 200 search.py"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return wheel(tmp_path_factory.mktemp("action"))


@pytest.fixture
def workflow(tmp_path, prefix):
    return Workflow(tmp_path, prefix / "bin/python")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_race_is_marked_in_its_source_and_stays_red_until_it_is_fixed(workflow, prefix, tmp_path):
    installed = tmp_path / "site-packages"
    for folder in installed, workflow.workspace / "src", workflow.workspace / "build/lib":
        write(folder / "pool/work.py", RACE)
    write(workflow.workspace / "pool/work.py", "# Only its name is the same.\n")
    start = f"import sys\nsys.path[0] = {str(installed)!r}\nimport pool.work\npool.work.main()\n"
    write(workflow.workspace / "search.py", start)

    assert workflow.run(SEARCH, shard="2/3") == 1
    assert workflow.marked_lines == [("src/pool/work.py", 6), ("src/pool/work.py", 9)]
    assert {where["title"] for _, where, _ in workflow.orders} == {
        "pool.work.jobs changed between a check and its use"
    }
    assert (workflow.result["seed"], workflow.result["holds"]) == (1, [{"shard": 2, "finished": True}])
    assert "shard 2/3: 1 failure in " in workflow.summary

    (artifact,) = workflow.artifacts.iterdir()
    assert f"gh run download 1 --name {artifact.name} --dir {artifact.name}" in workflow.summary
    shutil.copytree(artifact, workflow.workspace / artifact.name)
    shutil.rmtree(tmp_path / "temp")
    replay = shlex.split(re.search("Replay  gilstress (.*?)<", workflow.summary)[1])
    again = Stress(tmp_path, prefix / "bin/gilstress")(*replay, cwd=workflow.workspace)
    again.assert_found("exception")

    write(installed / "pool/work.py", FIXED)
    assert (workflow.run(SEARCH, shard="2/3"), workflow.result["seed"], workflow.orders) == (0, 1, [])
    assert "shard 2/3: clean after " in workflow.summary
    assert (workflow.run(SEARCH, shard="2/3"), workflow.result["seed"]) == (0, 3)


def test_a_suite_is_searched_and_its_cache_is_kept(workflow):
    write(workflow.workspace / "project/test_pool.py", RACE.replace("def main", "def test_pool"))
    assert workflow.run("pytest -x test_pool.py", **{"working-directory": "project"}) == 1
    assert workflow.marked_lines == [("project/test_pool.py", 6), ("project/test_pool.py", 9)]
    assert "test_pool.py::test_pool</code> failed" in workflow.summary
    assert list(workflow.artifacts.glob("*/*/report.html"))
    (saved,) = workflow.cache.values()
    assert list(saved.glob("pytest/v/gilstress/tried-*"))


def test_a_deadlock_is_marked_at_each_wait(workflow):
    lines = (PROGRAMS / "python/bug_abba.py").read_text().splitlines()
    write(workflow.workspace / "search.py", "\n".join(lines))
    assert workflow.run(SEARCH) == 1
    assert [lines[line - 1].split()[0] for _, line in workflow.marked_lines] == ["with", "with"]


def test_a_native_race_is_marked_though_its_build_folder_is_gone(workflow, tmp_path):
    source = (PROGRAMS / "races/races.c").read_text()
    for folder in workflow.workspace, tmp_path / "gone":
        write(folder / "src/races.c", source)
    flags = ["-O1", "-g", "-pthread", f"-I{PROGRAMS}/races"]
    run("cc", *flags, tmp_path / "gone/src/races.c", "-o", workflow.workspace / "races")
    shutil.rmtree(tmp_path / "gone")
    assert workflow.run("gilstress --jobs 1 --runs 60 -- ./races lazy") == 1
    assert {file for file, _ in workflow.marked_lines} == {"src/races.c"}
    assert all("squares" in source.splitlines()[line - 1] for _, line in workflow.marked_lines)


def test_a_fuzzer_goes_on_from_its_corpus(workflow):
    write(workflow.workspace / "search.py", FIXED + "main()\n")
    command = "gilstress fuzz --jobs 1 --runs 50 search.py"
    assert workflow.run(command) == 0
    (first,) = workflow.cache.values()
    write(first / "corpus/kept", "")
    assert workflow.run(command) == 0
    assert len(list(first.glob("corpus/**/*"))) > 1
    assert (list(workflow.cache.values())[1] / "corpus/kept").exists()


@pytest.mark.parametrize("command", ["audit --runs 4 _random", "imports --runs 4 json decimal"])
def test_the_other_searches(workflow, command):
    assert workflow.run(f"gilstress {command} --jobs 1") == 0
    assert "clean after " in workflow.summary


def test_gilstress_may_come_from_cmake(tmp_path, monkeypatch):
    prefix = cmake(tmp_path / "prefix")
    monkeypatch.setenv("PATH", f"{prefix}/bin:/usr/bin")
    workflow = Workflow(tmp_path, prefix / "bin/python")
    write(workflow.workspace / "search.py", RACE + "main()\n")
    assert (workflow.run(SEARCH), len(workflow.marked_lines)) == (1, 2)


def test_a_cancelled_job_keeps_its_results(workflow, tmp_path):
    write(workflow.workspace / "search.py", FIXED + "main()\n")
    workflow.cancel_when = lambda: list(tmp_path.glob("temp/*/out/result.json"))
    assert workflow.run("gilstress --jobs 1 search.py") == 130
    assert workflow.result["interrupted"]
    assert "was interrupted" in workflow.summary


def test_text_from_the_program_stays_text(workflow):
    words = (
        "\n::add-mask::x\r::error::y ##[warning]z %0A </pre></code><img src=x>\n\n# title [link](x) @someone"
    )
    name = "a,line=9::b $(touch made) `touch made`.py"
    write(workflow.workspace / name, f"print({words!r}, end='')\nraise ValueError({words!r})\n")
    write(workflow.workspace / "test_it.py", f"def test_it():\n    print({words!r})\n    assert False\n")

    assert workflow.run(f"gilstress --runs 1 {shlex.quote(name)} ; touch made") == 1
    assert workflow.marked_lines == [(name, 2)]
    assert "@someone" in html.unescape(workflow.summary)
    outside_code = re.sub(r"<(pre|code)>[^<\n]*</\1>", "", workflow.summary)
    assert not re.search("someone|img|made|\n\n", outside_code)
    assert not (workflow.workspace / "made").exists()

    assert workflow.run("pytest test_it.py") == 1
    assert "\n::add-mask::x" in workflow.log
    assert workflow.orders == [("error", {}, "The search exited with status 1. The log says why.")]


@pytest.mark.parametrize(
    "inputs",
    [
        {"command": "rm -r ."},
        {"command": "gilstress 'x.py"},
        {"command": "gilstress replay x.json"},
        {"shard": "3/2"},
        {"shard": "1/2\n::add-mask::x"},
        {"time": "$(touch made)"},
    ],
    ids=str,
)
def test_a_bad_input_is_named(workflow, inputs):
    assert workflow.run(**{"command": SEARCH, **inputs}) == 2
    ((order, _, message),) = workflow.orders
    assert (order, message.partition(":")[0]) == ("error", *inputs)
    assert not workflow.cache


def test_a_search_that_cannot_start_is_not_called_clean(workflow):
    assert workflow.run("gilstress absent.py") == 2
    assert "exit status 2" in workflow.summary


def test_actionlint_passes_the_steps_and_the_documented_workflow(tmp_path):
    """actionlint reads only workflows, so the steps are also given to it as those of one."""
    actionlint = shutil.which("actionlint") or shutil.which(CHECKOUT / "build/lint-actions/bin/actionlint")
    actionlint = actionlint or conda_environment(tmp_path / "tools", "actionlint") / "bin/actionlint"
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": steps}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    write(tmp_path / ".github/workflows/steps.yml", yaml.safe_dump(as_workflow))
    documented = (CHECKOUT / "docs/ci.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    assert "OWNER/gilstress@main" in documented
    write(tmp_path / ".github/workflows/user.yml", documented.replace("OWNER/gilstress@main", "./"))
    shutil.copy(CHECKOUT / "action.yml", tmp_path)
    run("git", "init", tmp_path)
    subprocess.run([actionlint], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_it_builds_gilstress_where_there_is_none(tmp_path):
    workflow = Workflow(tmp_path, make_environment(tmp_path / "bare") / "bin/python")
    write(workflow.workspace / "search.py", RACE + "main()\n")
    assert workflow.run(SEARCH) == 1
    assert workflow.marked_lines == [("search.py", 6), ("search.py", 9)]

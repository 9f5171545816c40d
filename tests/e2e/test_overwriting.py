"""No output replaces an input, or another project's replay."""

import json
import os
import shutil
from pathlib import Path

import pytest

from .command import Stress, Write
from .settings import CHECKOUT, PROGRAMS
from .suite import Suite

REPORTS = ["--json", "--html", "--trace", "--junit"]
LEAVES_A_MARK = "open('ran', 'w').close()\n"
FAILS = "raise KeyError('lost')\n"

# Each command line, and the input in it that a report is then sent to.
INPUTS = {
    "script": (["v.py"], "v.py"),
    "script without a suffix": (["tool"], "tool"),
    "notebook": (["book.ipynb"], "book.ipynb"),
    "module": (["-m", "v"], "v.py"),
    "package": (["-m", "package"], "package/__init__.py"),
    "imported module": (["v.py"], "package/__main__.py"),
    "program": (["--", "./tool"], "tool"),
    "argument": (["v.py", "data"], "data"),
    "option's value": (["v.py", "--input=data"], "data"),
    "ignored": (["--ignore", "known", "v.py"], "known"),
    "factory": (["audit", "--factory", "tool", "json"], "tool"),
    "result": (["merge", "result.json"], "result.json"),
    "replay": (["replay", "saved.json"], "saved.json"),
    "replayed program's argument": (["replay", "saved.json"], "data"),
    "manifest": (["--scenario", "./scenario"], "scenario/scenario.json"),
    "scenario's source": (["--scenario", "./scenario"], "scenario/engine.c"),
    "corpus": (["fuzz", "--corpus", "corpus", "v.py"], "corpus/seed"),
}


@pytest.fixture
def project(tmp_path: Path, write: Write) -> Path:
    for name in "v.py", "tool", "package/__main__.py":
        write(name, LEAVES_A_MARK)
    write("package/__init__.py", "")
    write("book.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": LEAVES_A_MARK}]}))
    write("known", "hang\n")
    shutil.copytree(PROGRAMS / "scenario", tmp_path / "scenario")
    for name in "data", "corpus/seed", "scenario/engine.c":
        write(name, "precious")
    shutil.copy(CHECKOUT / "tests/samples/format-1.result.json", tmp_path / "result.json")
    replay = json.loads((CHECKOUT / "tests/samples/format-1.replay.json").read_text())
    replay["target"].update(words=["v.py", "data"], directory=str(tmp_path))
    write("saved.json", json.dumps(replay))
    return tmp_path


def contents(folder: Path) -> dict[Path, bytes]:
    """Leaves out the folders in which the `stress` fixture keeps what was printed."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.parent.match("call-*")]
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("kind", INPUTS)
def test_no_report_replaces_an_input(stress: Stress, project: Path, kind: str) -> None:
    words, victim = INPUTS[kind]
    before = contents(project)
    for option in REPORTS:
        stress(option, victim, *words).assert_refused(2, option, victim, "overwrite")
    assert contents(project) == before


@pytest.mark.parametrize("spelling", ["./tool", "soft", "hard", "here/tool", "new/../tool", "indirect"])
def test_other_spellings_of_an_input(stress: Stress, project: Path, spelling: str) -> None:
    (project / "soft").symlink_to("tool")
    (project / "indirect").symlink_to(project / "here/soft")
    (project / "here").symlink_to(".")
    os.link(project / "tool", project / "hard")
    stress("--html", spelling, "tool").assert_refused(2, f"the script {project}/tool")
    assert (project / "tool").read_text() == LEAVES_A_MARK
    assert not (project / "ran").exists()


def test_two_reports_in_one_file(stress: Stress, project: Path) -> None:
    (project / "link").symlink_to("page")
    stress("--html", "./page", "--junit", "link", "v.py").assert_refused(2, "another report")


def test_earlier_reports_in_a_scenarios_folder_are_replaced(stress: Stress, project: Path) -> None:
    reports = [word for option in REPORTS for word in (option, f"scenario/report{option}")]
    for _ in range(2):
        assert stress.search(*reports, "--expect", "any", "--scenario", "./scenario", runs=1).status == 0


def test_audit_keeps_out_of_a_folder_with_its_factory(stress: Stress, write: Write) -> None:
    factory = write("out/audit/scratch/factory.py", "")
    stress("audit", "--out", "out", "--factory", factory, "json").assert_refused(2, "factory.py")
    assert factory.exists()


def test_projects_share_an_output_folder(stress: Stress, write: Write, tmp_path: Path) -> None:
    def replay_of(project: str, *arguments: str) -> str:
        folder = write(f"{project}/v.py", FAILS).parent
        outcome = stress.search("--out", tmp_path / "out", "v.py", *arguments, runs=1, cwd=folder)
        return str(outcome.failure["replay"])

    replays = [replay_of("one"), replay_of("two"), replay_of("one", "--quick")]
    assert [replay_of("two"), replay_of("one")] == [replays[1], replays[0]]
    assert len(list(tmp_path.glob("out/*.replay.json"))) == 3
    targets = [json.loads(Path(replay).read_text())["target"] for replay in replays]
    assert [(Path(target["directory"]).name, target["words"]) for target in targets] == [
        ("one", ["v.py"]),
        ("two", ["v.py"]),
        ("one", ["v.py", "--quick"]),
    ]


def test_search_near_a_replay_keeps_that_replay(stress: Stress, write: Write, tmp_path: Path) -> None:
    replay = tmp_path / stress.search("--out", "out", write("v.py", FAILS), runs=1).failure["replay"]
    annotated = replay.read_text().replace("{", '{"remark": "mine",', 1)
    replay.write_text(annotated)
    again = stress("replay", "--search", "--out", "out", replay).assert_found("exception")
    assert tmp_path / again["replay"] != replay
    assert replay.read_text() == annotated


@pytest.mark.parametrize("victim", ["test_it.py", "pytest.ini", "pinned.json"])
def test_the_plugins_result_replaces_no_input(suite: Suite, victim: str) -> None:
    suite.write("test_it.py", "def test_it(): pass\n")
    suite.write("pytest.ini", "[pytest]\n")
    suite.write("pinned.json", (CHECKOUT / "tests/samples/format-1.replay.json").read_text())
    before = (suite.folder / victim).read_bytes()
    assert "would overwrite" in suite(f"--stress-json={victim}").output
    assert (suite.folder / victim).read_bytes() == before

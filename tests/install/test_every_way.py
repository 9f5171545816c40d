"""What must hold however gilstress was installed."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from e2e.command import Stress
from e2e.interpreters import SYSTEM
from e2e.settings import CHECKOUT, SEARCH_RUNS

from .ways import make_environment, run

NO_TOOLS = {"PATH": "/nonexistent"}
FROM_PIP = ("wheel", "git")


@pytest.fixture
def race(tmp_path: Path) -> str:
    """The program with which a new user starts."""
    page = (CHECKOUT / "docs/getting-started.md").read_text(encoding="utf-8")
    (tmp_path / "my_test.py").write_text(page.partition("```python\n")[2].partition("```")[0])
    return "my_test.py"


def prefix_seen_by(gilstress: Stress, folder: Path, **variables: object) -> Path:
    (folder / "where.py").write_text("import sys\nopen('prefix', 'w').write(sys.prefix)\n")
    gilstress.search("where.py", runs=1, env=variables).assert_clean(1)
    return Path((folder / "prefix").read_text())


def test_reproduces_the_crash(gilstress: Stress) -> None:
    outcome = gilstress("--scenario", "pyopencl-nanny", "--variant", "pybind11", "--jobs", 1)
    assert (outcome.status, outcome.failure["kind"], outcome.failure["confirmed"]) == (
        0,
        "double-dealloc",
        True,
    )


def test_finds_a_race_with_no_tools_and_prints_a_command_that_replays_it(
    gilstress: Stress, prefix: Path, race: str
) -> None:
    outcome = gilstress.search(race, runs=SEARCH_RUNS, env=NO_TOOLS)
    failure = outcome.assert_found("exception")
    assert f"{shlex.quote(str(prefix / 'bin/gilstress'))} replay " in outcome.output
    gilstress.assert_replays(failure, env=NO_TOOLS)
    on_path = gilstress("replay", failure["replay"], env={"PATH": prefix / "bin"})
    assert "  gilstress replay " in on_path.output


def test_replays_what_a_checkout_recorded(gilstress: Stress, tmp_path: Path, race: str) -> None:
    (tmp_path / "checkout").mkdir()
    recorded = Stress(tmp_path / "checkout").search(race, runs=SEARCH_RUNS, cwd=tmp_path)
    gilstress.assert_replays(recorded.assert_found("exception"))


def test_uses_the_active_environment(gilstress: Stress, tmp_path: Path) -> None:
    active = make_environment(tmp_path / "active")
    assert prefix_seen_by(gilstress, tmp_path, VIRTUAL_ENV=active) == active


def test_with_none_active_uses_pips_environment_or_the_system(
    gilstress: Stress, way: str, prefix: Path, tmp_path: Path
) -> None:
    expected = prefix if way in FROM_PIP else Path("/usr")
    assert prefix_seen_by(gilstress, tmp_path) == expected
    linked = tmp_path / "linked"
    linked.mkdir()
    (linked / "gilstress").symlink_to(prefix / "bin/gilstress")
    assert prefix_seen_by(Stress(linked, linked / "gilstress"), linked) == expected


def test_fuzz_needs_no_compiler(gilstress: Stress, race: str) -> None:
    arguments = ["fuzz", "--corpus", "corpus", "--runs", SEARCH_RUNS, "--jobs", 1, race]
    assert Path(gilstress(*arguments, env=NO_TOOLS).assert_found("exception")["input"]).is_file()


def test_audit_and_imports(gilstress: Stress) -> None:
    for arguments in ["audit", "--runs", 4, "_random"], ["imports", "json", "decimal"]:
        outcome = gilstress(*arguments)
        assert outcome.status == 0
        assert sum(target["runs"] for target in outcome.result["targets"]) > 0


def test_list_and_doctor(gilstress: Stress, tmp_path: Path) -> None:
    listed = {scenario["name"] for scenario in gilstress("list").result["scenarios"]}
    assert listed == {path.parent.name for path in CHECKOUT.glob("scenarios/*/scenario.json")}
    outcome = gilstress("doctor", env={"PYENV_ROOT": tmp_path})
    assert outcome.status == 0
    assert outcome.result["interpreters"][0]["problem"] is None


def test_skips_a_scenario_with_the_command_that_gets_its_parts(gilstress: Stress, tmp_path: Path) -> None:
    manifest = {"format": 1, "packages": ["gilstress-absent"], "variants": [{"name": "only"}]}
    (tmp_path / "scenario.json").write_text(json.dumps(manifest))
    (tmp_path / "driver.py").touch()
    outcome = gilstress("--scenario", tmp_path)
    assert outcome.status == 125
    assert "sudo apt-get install gilstress-absent" in outcome.target["skipped"]
    assert "installing" not in outcome.output


def test_without_dpkg_a_failed_build_names_the_packages(gilstress: Stress, tmp_path: Path) -> None:
    (tmp_path / "sh").symlink_to("/bin/sh")
    outcome = gilstress("--scenario", "mxnet-deadlock", env={"PATH": tmp_path})
    outcome.assert_refused(125, "sudo apt-get install g++")


def test_runtime_links_only_libc(prefix: Path) -> None:
    (runtime,) = prefix.rglob("libgilstress.so")
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", runtime))
    names = {name.partition(".")[0] for name in needed if not name.startswith("ld-linux")}
    assert {"libc"} <= names <= {"libc", "libpthread", "libdl", "librt"}


def test_man_page_has_every_option(prefix: Path) -> None:
    options = set(re.findall(r"--[a-z][a-z-]+", run(prefix / "bin/gilstress", "--help")))
    (page,) = prefix.glob("share/man/man1/gilstress.1*")
    text = run("man", "--no-hyphenation", "--local-file", page, env={**os.environ, "LC_ALL": "C"})
    assert "--scenario" in options
    assert options <= set(re.findall(r"^ {7}(?:-., )?(--[a-z-]+)", text, re.MULTILINE))


def test_pytest_finds_the_plugin(way: str, prefix: Path, tmp_path: Path) -> None:
    (tmp_path / "test_it.py").write_text(
        "import gilstress\n\ndef test_it():\n    assert gilstress.active()\n"
    )
    python, variables = prefix / "bin/python", {"PATH": "/usr/bin", "PYTHONDONTWRITEBYTECODE": "1"}
    if way == "deb":
        python = Path(SYSTEM)
        variables.update(PYTHONPATH=f"{prefix}/lib/python3/dist-packages", PATH=f"{prefix}/bin:/usr/bin")
    assert "1 passed" in run(
        python, "-m", "pytest", "--stress", "--stress-runs=3", cwd=tmp_path, env=variables
    )

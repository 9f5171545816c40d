"""--html, --trace and --junit: that every command writes them, and what the trace and the XML hold."""

import html
import json
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from .command import wait_until
from .settings import PROGRAMS, READERS, SEARCH_RUNS

ABBA = PROGRAMS / "python" / "bug_abba.py"
FAILS = "raise KeyError('lost')\n"


class Reports:
    """The three files of one command, in a folder whose name needs care."""

    def __init__(self, folder):
        self.html, self.trace, self.junit = (
            folder / "résultats d'essai" / name for name in ("page.html", "trace.json", "junit.xml")
        )
        self.options = ["--html", self.html, "--trace", self.trace, "--junit", self.junit]

    @property
    def page_data(self):
        found = re.search(r'<div id="data" hidden>([^<]*)</div>', self.html.read_text(encoding="utf-8"))
        return json.loads(html.unescape(found.group(1)))

    @property
    def failure(self):
        return self.page_data["targets"][0]["failures"][0]

    def slices(self, category):
        return [
            event
            for event in json.loads(self.trace.read_bytes())["traceEvents"]
            if event.get("cat") == category
        ]

    @property
    def suite(self):
        return ElementTree.parse(self.junit).find("testsuite")

    @property
    def totals(self):
        return [int(self.suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]

    def assert_valid_junit(self):
        """Call it last: it skips the test if the schema is missing."""
        if not (READERS / "junit-10.xsd").exists():
            pytest.skip("no JUnit schema: run ci/readers")
        subprocess.run(["xmllint", "--noout", "--schema", READERS / "junit-10.xsd", self.junit], check=True)


@pytest.fixture
def reports(tmp_path):
    return Reports(tmp_path)


@pytest.mark.parametrize("version", [None, "3.14"])
def test_a_failure_and_its_replay_give_the_same_timeline(stress, reports, python, version):
    interpreter = ["--python", python(version)] if version else []
    failure = stress.search(*reports.options, *interpreter, ABBA, runs=SEARCH_RUNS).assert_found("deadlock")
    found = reports.slices("story"), reports.slices("gil"), reports.slices("lock-wait")
    assert [event["name"] for event in found[0]] == [line["action"] for line in failure["story"]]
    assert len(reports.slices("forced")) == failure["preemptions"] + failure["collections"]
    waits = sorted(re.sub(r" \(a Python lock\)", "", event["name"]) for event in found[2][-2:])
    assert waits == sorted(line["action"] for line in failure["story"] if line["action"].startswith("waits"))
    assert all(one["ts"] + one["dur"] <= after["ts"] for one, after in zip(found[1], found[1][1:]))
    problem = reports.suite.find("testcase/failure")
    assert (problem.get("type"), problem.get("message")) == ("deadlock", failure["summary"])
    assert failure["replay"] in problem.text

    assert stress("replay", *reports.options, failure["replay"]).status == 1
    assert (reports.slices("story"), reports.slices("gil"), reports.slices("lock-wait")) == found
    assert reports.totals == [1, 1, 0, 0]
    reports.assert_valid_junit()


def test_asking_for_reports_changes_neither_the_story_nor_the_replay(stress, reports):
    found = [stress.search(*options, ABBA, runs=SEARCH_RUNS).failure for options in ([], reports.options)]
    assert found[0]["story"] == found[1]["story"]
    replays = [json.load(open(failure["replay"])) for failure in found]
    assert [replays[0][part] for part in ("overrides", "checks")] == [
        replays[1][part] for part in ("overrides", "checks")
    ]


def test_a_clean_campaign(stress, write, reports):
    stress.search(*reports.options, write("fine.py", "pass\n"), runs=3).assert_clean(3)
    assert reports.page_data["targets"][0]["runs"] == 3
    assert [event["name"] for event in reports.slices("result")] == ["no failure in 3 runs"]
    assert reports.totals == [1, 0, 0, 0]
    assert "clean after 3 runs" in reports.suite.findtext("testcase/system-out")
    reports.assert_valid_junit()


@pytest.mark.parametrize(
    ("options", "source", "totals"),
    [
        (["--expect", "failure"], FAILS, [1, 0, 0, 0]),
        (["--expect", "failure"], "pass\n", [1, 1, 0, 0]),
        (["--ignore", "exception:KeyError:script:_module_"], FAILS, [1, 0, 0, 0]),
        (["--strict"], "class A:\n    def __del__(self): 1 / 0\nA()\n", [1, 1, 0, 0]),
        ([], "import no_such_module\n", [1, 0, 0, 1]),
        ([], "def (\n", [1, 0, 1, 0]),
    ],
    ids=["expected", "missed", "ignored", "warned", "cannot-test", "bad-input"],
)
def test_junit_agrees_with_the_exit_status(stress, write, reports, options, source, totals):
    status = stress.search(*reports.options, *options, write("script.py", source), runs=1).status
    assert reports.totals == totals
    assert status == totals[1] + 2 * totals[2] + 125 * totals[3]
    assert len(reports.slices("result")) == len(reports.page_data["targets"]) == 1
    reports.assert_valid_junit()


@pytest.mark.parametrize("target", [["-m", "fails"], ["--", "/usr/bin/python3", "fails.py"]])
def test_modules_and_programs(stress, write, reports, target):
    write("fails.py", FAILS)
    stress.search(*reports.options, *target, runs=1).assert_found("exception")
    assert [event["name"] for event in reports.slices("story")] == ["raises KeyError, which nothing catches"]
    assert [FAILS.strip()] in [excerpt["lines"] for excerpt in reports.failure["excerpts"]]


@pytest.mark.parametrize("message", ["before \0 after", "no file \udcff.txt"], ids=["nul", "surrogate"])
def test_a_message_that_no_c_string_holds_is_kept_whole(stress, write, reports, message):
    stress.search(*reports.options, write("fails.py", f"raise OSError({message!a})\n"), runs=1)
    words = f"OSError: {message!a}"
    assert reports.failure["last_words"] == words
    assert reports.slices("result")[0]["name"].endswith(words)
    assert reports.suite.find("testcase/failure").get("message").endswith(words)


def test_fuzz(stress, write, reports, tmp_path):
    stress(
        "fuzz",
        "--corpus",
        tmp_path / "corpus",
        "--runs",
        2,
        "--jobs",
        1,
        *reports.options,
        write("fails.py", FAILS),
    )
    assert reports.failure["timeline"]["lanes"] == ["main"]
    assert reports.failure["input"] in reports.suite.findtext("testcase/failure")
    assert len(reports.slices("story")) == 1


def test_imports(stress, write, reports):
    write("first.py", "")
    write("second.py", "import sys\nassert 'first' not in sys.modules\n")
    failure = stress("imports", "--jobs", 1, "--runs", 4, *reports.options, "first", "second").failure
    assert reports.failure["story"][0]["action"] == failure["story"][0]["action"]
    assert (
        reports.slices("result")[0]["name"]
        == reports.suite.find("testcase/failure").get("message")
        == failure["summary"]
    )


def test_audit_has_a_test_case_for_each_type(stress, reports):
    names = [
        target["name"]
        for target in stress("audit", "--jobs", 1, "--runs", 1, *reports.options, "_random").result["targets"]
    ]
    assert "_random.Random" in names
    assert [case.get("name") for case in reports.suite] == names
    assert len(reports.page_data["targets"]) == len(reports.slices("result")) == len(names)
    reports.assert_valid_junit()


def test_merge_keeps_the_cycle_and_tells_of_a_lost_shard(stress, write, reports):
    shard = stress.search("--shard", "1/2", ABBA, runs=SEARCH_RUNS)
    assert stress("merge", *reports.options, write("1.json", json.dumps(shard.result))).status == 1
    assert len(shard.failure["cycle"]) == 2
    assert reports.failure["cycle"] == shard.failure["cycle"]
    assert "Replay with --html" in reports.failure["timeline_note"]
    assert "shard 2/2" in reports.page_data["gaps"]
    assert "shard 2/2" in reports.suite.findtext("testcase/error")
    reports.assert_valid_junit()


def test_an_interrupted_campaign_writes_them_and_does_not_look_passed(stress, write, reports, tmp_path):
    script = write("marks.py", "open('started', 'w').close()\n")
    running = stress.start("--time", 600, "--jobs", 1, *reports.options, script)
    assert wait_until((tmp_path / "started").exists)
    running.process.send_signal(signal.SIGINT)
    assert running.finish().status == 130
    assert "interrupted" in reports.page_data["gaps"]
    assert "interrupted" in reports.slices("result")[-1]["name"]
    assert "interrupted" in reports.suite.findtext("testcase/error")
    reports.assert_valid_junit()


@pytest.mark.parametrize("option", ["--html", "--trace", "--junit"])
@pytest.mark.parametrize("path", ["marks.py/report", ".", "", "folder/"])
def test_an_unwritable_path_is_refused_before_any_run(stress, write, tmp_path, option, path):
    script = write("marks.py", "open('started', 'w').close()\n")
    stress.search(option, path, script, runs=1).assert_refused(2, f"{option}: cannot write")
    assert not (tmp_path / "started").exists()


def test_other_wrong_uses(stress):
    stress("--html", "one", "--junit", "one", ABBA).assert_refused(2, "another report")
    stress("list", "--html", "page.html").assert_refused(2, "--html does not go with list")
    stress("replay", "--trace", ".", "any.replay.json").assert_refused(2, "--trace: cannot write")


def test_a_full_disk_for_one_report_does_not_cost_the_others(stress, write, reports):
    outcome = stress.search(*reports.options, "--html", "/dev/full", write("fine.py", "pass\n"), runs=1)
    outcome.assert_refused(2, "cannot write /dev/full")
    assert reports.totals == [1, 0, 0, 0]
    assert outcome.target["runs"] == 1


def test_no_output_holds_a_variable_that_is_not_on_the_list(stress, write, reports, tmp_path):
    names = [
        "GITHUB_TOKEN",
        "ANYTHING",
        "PYTHON_API_TOKEN",
        "POCL_secret",
        "PYTHON_INDEX",
        "MALLOC_PERTURB_X",
    ]
    environment = {name: f"hush-{name}" for name in names}
    environment.update(PYTHON_INDEX="https://user:hush-word@example.org/", PYTHONWARNINGS="default")
    # A frame may name any file as its source.
    script = write("fails.py", "exec(compile('import os; os.abort()', '/proc/self/environ', 'exec'))\n")
    failure = stress.search(*reports.options, script, runs=1, env=environment).assert_found("crash")
    assert b"PYTHONWARNINGS=default" in open(failure["replay"], "rb").read()
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {reports.html, reports.trace, reports.junit} < set(written)
    assert [path for path in written if b"hush-" in path.read_bytes()] == []

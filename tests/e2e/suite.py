"""Runs pytest, with the checkout's plugin, as a user would."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from xml.etree import ElementTree

from .command import UNWANTED_VARIABLES
from .interpreters import SYSTEM
from .settings import CHECKOUT, INSTALLED, PATIENCE

# A list of interpreters that have other releases of pytest, each with xdist and pytest-cov.
PYTHONS = os.environ.get("GILSTRESS_TEST_PYTESTS", SYSTEM).split(":")

# Two threads that call get() at once can both make the value.
LAZY_CLASS = """
class Lazy:
    made = 0
    value = None

    def make(self):
        self.made += 1
        return object()

    def get(self):
        if self.value is None:
            self.value = self.make()
"""


def plugin_environment(**added):
    unwanted = (*UNWANTED_VARIABLES, "PYTEST_", "GILSTRESS_COMMAND")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    if not INSTALLED:  # pytest finds an installed plugin by itself.
        environment.update(
            GILSTRESS_COMMAND=str(CHECKOUT / "stress"),
            PYTHONPATH=str(CHECKOUT / "harness/python"),
            PYTEST_PLUGINS="gilstress.pytest_plugin",
        )
    return {**environment, **{name: str(value) for name, value in added.items()}}


@dataclass(repr=False)
class Session:
    status: int
    output: str
    outcomes: dict  # by test name, from the JUnit file: passed, failure, error or skipped
    messages: dict
    targets: dict  # by test name, from --stress-json
    unsearched: dict  # the reason by test name, from the same

    def failure(self, name):
        assert self.outcomes[name] == "failure"
        return self.targets[name]["failures"][0]

    def assert_clean(self, name, runs):
        assert self.outcomes[name] == "passed"
        assert (self.targets[name]["runs"], self.targets[name]["why_cold"]) == (runs, None)


class Suite:
    """A project in a folder whose name has a space and an accent."""

    def __init__(self, folder, python):
        self.python = python
        self.folder = folder / "my projé"
        self.temporary = folder / "tmp"
        self._reports = folder / "junit.xml", folder / "result.json"
        self.folder.mkdir(parents=True)
        self.temporary.mkdir()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def start(self, *arguments, **variables):
        junit, result = self._reports
        for report in self._reports:
            report.unlink(missing_ok=True)
        command = [self.python, "-m", "pytest", f"--junitxml={junit}", f"--stress-json={result}", *arguments]
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=plugin_environment(TMPDIR=self.temporary, **variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process):
        try:
            output = process.communicate(timeout=PATIENCE)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        print(output[-30000:])
        session = Session(process.returncode, output, {}, {}, {}, {})
        junit, result = self._reports
        for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else ():
            verdict = next((part for part in case if part.tag in ("failure", "error", "skipped")), None)
            session.outcomes[case.get("name")] = "passed" if verdict is None else verdict.tag
            if verdict is not None:
                session.messages[case.get("name")] = f"{verdict.get('message')}\n{verdict.text}"
        document = json.loads(result.read_bytes()) if result.exists() else {"targets": [], "unsearched": []}
        for group in document["unsearched"]:
            session.unsearched.update({test.rpartition("::")[2]: group["reason"] for test in group["tests"]})
        for target in document["targets"]:
            name, bracket, parameters = target["name"].partition("[")
            session.targets[name.rpartition("::")[2] + bracket + parameters] = target
        return session

    def __call__(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

"""Runs the steps of action.yml as GitHub's runner does, with folders for its cache and its artifacts."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import unquote

import yaml
from e2e.command import UNWANTED_VARIABLES, wait_until
from e2e.settings import CHECKOUT, PATIENCE

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())


def orders_in(log):
    """The workflow commands that the runner would obey, as (name, properties, message)."""
    orders, token = [], None
    for line in re.split("[\r\n]", log):
        order = re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line) or re.search(
            r"##\[(\w+)(?: (.*?))?\](.*)", line
        )
        if not order or token:
            token = None if order and order[1] == token else token
        elif order[1] == "stop-commands":
            token = order[3]
        else:
            pairs = (pair.split("=", 1) for pair in (order[2] or "").split(",") if pair)
            orders.append((order[1], {name: unquote(value) for name, value in pairs}, unquote(order[3])))
    assert token is None
    return orders


class Workflow:
    """Each call of run() is one night's job. The workspace and the cache stay."""

    def __init__(self, folder, python):
        self.folder, self.python = folder, python
        self.workspace, self.artifacts = folder / "work space", folder / "artifacts"
        self.workspace.mkdir()
        self.cache = {}
        self.run_id = 0
        self.cancel_when = None

    def run(self, command, **inputs):
        """Returns the exit status of the step that failed, or 0."""
        self.run_id += 1
        defaults = {name: each.get("default") for name, each in ACTION["inputs"].items()}
        inputs = {**defaults, "python": str(self.python), "command": command, **inputs}
        self.values = {f"inputs.{name}": value for name, value in inputs.items()}
        self.values.update({"toJSON(inputs)": json.dumps(inputs), "toJSON(matrix)": "null"})
        self.values.update({"github.run_id": str(self.run_id), "github.run_attempt": "1"})
        self.log, status = "", 0
        for each in self.folder / "temp", self.artifacts:
            shutil.rmtree(each, ignore_errors=True)
            each.mkdir()
        (self.folder / "summary").write_text("")
        for step in ACTION["runs"]["steps"]:
            needed = "if" in step and re.fullmatch(r"always\(\) && (\S+) != ''", step["if"])[1]
            if self.values.get(needed) if needed else not status:
                status = (self.script if "run" in step else self.other_action)(step) or status
        self.summary = (self.folder / "summary").read_text()
        self.orders = orders_in(self.log)
        print(self.log, self.summary)
        return status

    def expand(self, text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: self.values[match[1]], text)

    def script(self, step):
        outputs = self.folder / "outputs"
        outputs.write_text("")
        process = subprocess.Popen(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", self.expand(step["run"])],
            cwd=self.workspace / self.expand(step["working-directory"]),
            env={
                **{name: value for name, value in os.environ.items() if name not in UNWANTED_VARIABLES},
                **{name: self.expand(value) for name, value in step["env"].items()},
                "GITHUB_ACTION_PATH": CHECKOUT,
                "GITHUB_OUTPUT": outputs,
                "GITHUB_RUN_ID": str(self.run_id),
                "GITHUB_STEP_SUMMARY": self.folder / "summary",
                "GITHUB_WORKSPACE": self.workspace,
                "RUNNER_TEMP": self.folder / "temp",
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        if self.cancel_when and step["id"] == "search":
            wait_until(self.cancel_when)
            process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=10 * PATIENCE)
        assert not stderr, stderr.decode()
        self.log += stdout.decode(errors="replace")
        for line in outputs.read_text().splitlines():
            name, value = line.split("=", 1)
            self.values[f"steps.{step['id']}.outputs.{name}"] = value
        return process.returncode

    def other_action(self, step):
        given = {name: self.expand(str(value)) for name, value in step["with"].items()}
        action, path = step["uses"].partition("@")[0], Path(given["path"])
        if action == "actions/cache/restore":
            for key in [key for key in self.cache if key.startswith(given["restore-keys"])][-1:]:
                shutil.copytree(self.cache[key], path)
        elif action == "actions/cache/save":
            self.cache[given["key"]] = shutil.copytree(path, self.folder / "cache" / given["key"])
        else:
            assert action == "actions/upload-artifact"
            if path.exists():
                shutil.copytree(path, self.artifacts / given["name"])

    @property
    def result(self):
        (path,) = self.artifacts.glob("*/result.json")
        return json.loads(path.read_bytes())

    @property
    def marked_lines(self):
        return sorted((where["file"], int(where["line"])) for _, where, _ in self.orders)

"""From the action's inputs to a command line, and the folders that go with it."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import platform
import re
import shlex
import sys
from pathlib import Path

SUBCOMMANDS = ("audit", "fuzz", "imports")
NO_SEARCH = ("doctor", "list", "merge", "replay")
FOUND = 1  # the exit status
# `python -m` would put the current folder, and so a package's unbuilt source, before the installed package.
START = """import runpy, sys
sys.path[:] = filter(None, sys.path)
runpy.run_module({!r}, run_name="__main__", alter_sys=True)"""


class BadInput(Exception):
    pass


def words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"command: {error}") from None
    if words[:1] not in (["pytest"], ["gilstress"]):
        raise BadInput(f"command: it must start with pytest or gilstress, and is {command!r}")
    if words[0] == "gilstress" and (len(words) == 1 or words[1] in NO_SEARCH):
        raise BadInput(f"command: {command!r} is not a search")
    return words


class Search:
    def __init__(self, inputs: dict[str, str]) -> None:
        self.words = words_of(inputs["command"])
        is_subcommand = self.words[0] == "gilstress" and self.words[1] in SUBCOMMANDS
        self.subcommand = self.words[1] if is_subcommand else None
        self.time, self.shard = inputs["time"].strip(), inputs["shard"].strip()
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", self.time) or not float(self.time):
            raise BadInput(f"time: it must be a number of seconds, and is {self.time!r}")
        shard = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", self.shard)
        if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
            raise BadInput(f"shard: it must be I/N with I from 1 to N, and is {self.shard!r}")

        # The name of the cache and of the artifact. It is the same each night, and differs between the
        # searches of a workflow.
        where = [os.environ.get(name) for name in ("GITHUB_WORKFLOW", "GITHUB_JOB", "ACTION_MATRIX")]
        identity = [*where, inputs["working-directory"], inputs["python"], self.words, platform.machine()]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
        self.name = f"gilstress-{shard[1]}-of-{shard[2]}-{digest}"
        folder = Path(os.environ["RUNNER_TEMP"], self.name)
        self.state, self.out = folder / "state", folder / "out"
        self.result = self.out / "result.json"

    def seed(self) -> int:
        """It is new each night. That of a search which failed is kept, or a rare failure would look fixed."""
        try:
            return int((self.state / "seed").read_text())
        except (OSError, ValueError):
            return int(os.environ["GITHUB_RUN_ID"])

    def remember(self, seed: int, status: int) -> None:
        """A search that could not test, or was interrupted, changes nothing."""
        if status in (0, FOUND):
            (self.state / "seed").write_text(str(seed) if status == FOUND else "")

    def command(self, seed: int) -> list[str]:
        """Our options come before the user's, which therefore win."""
        options: dict[str, object] = {"shard": self.shard, "out": self.out, "json": self.result}
        if self.words[0] == "pytest":  # It keeps its seeds in its cache.
            options["budget"] = self.time
            ours = ["--stress", "--stress-html", "-o", f"cache_dir={self.state / 'pytest'}"]
            ours += [f"--stress-{name}={value}" for name, value in options.items()]
        else:
            options.update(time=self.time, seed=seed, html=self.out / "report.html")
            # Ours wins over an active environment, but a program or a scenario has its own.
            if not any(word == "--" or word.startswith("--scenario") for word in self.words):
                options["python"] = sys.executable
            if self.subcommand == "fuzz":
                options["corpus"] = self.state / "corpus"
            ours = ["--keep-going", *(f"--{name}={value}" for name, value in options.items())]
        head = 2 if self.subcommand else 1
        return [*self.program(), *self.words[1:head], *ours, *self.words[head:]]

    def program(self) -> list[str]:
        """Only a wheel's package holds the command. Debian's package and CMake put it on PATH."""
        name = self.words[0]
        if name == "gilstress" and not importlib.util.find_spec("gilstress.__main__"):
            return [name]
        return [sys.executable, "-c", START.format(name)]

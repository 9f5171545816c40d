"""The steps of action.yml, `prepare` and `search`. The interpreter that has the user's package runs them."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import runner
from annotations import annotate
from search import BadInput, Search
from summary import render

ROOT = Path(__file__).resolve().parents[1]
USAGE, CANNOT_TEST = 2, 125


def install(search: Search) -> int:
    """Builds the release of gilstress that this action belongs to."""
    found = importlib.util.find_spec("gilstress")
    if found and found.origin:
        return 0
    lines = (ROOT / "cmake/build-packages").read_text().splitlines()
    packages = [line for line in lines if not line.startswith("#")]
    packages += ["libclang-rt-dev"] if search.subcommand == "fuzz" else []
    helper = str(ROOT / "harness/install-packages")
    missing = subprocess.check_output([helper, "--missing", *packages], text=True).split()
    sudo = ["sudo", "--non-interactive"] if os.getuid() else []
    # An environment that uv has made has no pip.
    has_uv_only = not importlib.util.find_spec("pip") and shutil.which("uv")
    pip = (
        ["uv", "pip", "install", "--python", sys.executable]
        if has_uv_only
        else [sys.executable, "-m", "pip", "install"]
    )
    if (missing and runner.run([*sudo, helper, "--install", *missing])) or runner.run([*pip, str(ROOT)]):
        runner.error(f"gilstress could not be installed for {sys.executable}. The log says why.")
        return CANNOT_TEST
    return 0


def prepare(search: Search) -> int:
    runner.set_outputs(name=search.name, state=search.state, out=search.out)
    return install(search)


def run_search(search: Search) -> int:
    shutil.rmtree(search.out, ignore_errors=True)
    for folder in search.out, search.state:
        folder.mkdir(parents=True, exist_ok=True)
    seed = search.seed()
    status = runner.run(search.command(seed))
    search.remember(seed, status)
    runner.set_outputs(status=status)

    result = json.loads(search.result.read_bytes()) if search.result.exists() else {"targets": []}
    runner.add_summary(render(search, result, status))
    if status and not annotate(result, Path(os.environ["GITHUB_WORKSPACE"])):
        runner.error(f"The search exited with status {status}. The log says why.")
    return status


if __name__ == "__main__":
    try:
        step = {"prepare": prepare, "search": run_search}[sys.argv[1]]
        sys.exit(step(Search(json.loads(os.environ["ACTION_INPUTS"]))))
    except BadInput as problem:
        runner.error(str(problem))
        sys.exit(USAGE)

"""Audits the current releases of extensions, and runs each finding's script under plain Python.

An audit whose record is in the output folder is not made again, so a hunt that was stopped can go on.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "harness/python")]

from e2e import interpreters  # noqa: E402
from e2e.cases import with_packages  # noqa: E402
from gilstress.audit.confinement import confine_run  # noqa: E402

# For each build, the interpreters of which the first that has a wheel is used.
BUILDS = {"gil": ("3.14", "3.12"), "free-threaded": ("3.14t",)}
AUDIT_SECONDS = 50  # for each of --runs; an audit that takes longer is ended, with what it has found
INTERRUPTED = 130
PLAIN_ROUNDS = 150  # A script with threads goes on for a second for each 50.
PLAIN_SECONDS = 20  # Then it counts as hung.


def read_packages() -> dict[str, list[str]]:
    lines = (Path(__file__).parent / "hunted.txt").read_text().splitlines()
    return {name: modules for name, *modules in (line.split() for line in lines if line and line[0] != "#")}


def plain_ending(command: list[str], folder: Path) -> str:
    """How the command fails, or nothing. It runs under the audit's confinement."""
    scratch = folder / "audit/scratch"
    os.environ["TMPDIR"] = str(scratch)
    try:
        ended = subprocess.run(
            command,
            cwd=scratch,
            capture_output=True,
            timeout=PLAIN_SECONDS,
            preexec_fn=functools.partial(confine_run, str(scratch), may_start_programs=True),
        )
    except subprocess.TimeoutExpired:
        return "hangs"
    if ended.returncode < 0:
        return signal.Signals(-ended.returncode).name
    return "" if not ended.returncode else "not atomic" if b"NotAtomic" in ended.stderr else "exception"


def confirm(finding: dict[str, Any], python: str, folder: Path) -> str:
    """The script must fail, and one with threads must pass when a lock keeps its calls apart."""
    script, is_warning = finding["script"], finding["kind"] == "not-atomic"
    if "TEAMS = " not in Path(script).read_text():
        command = shlex.split(finding.get("script_command") or f"{python} {script}")
        return next(filter(None, (plain_ending(command, folder) for _ in range(5))), "")
    # Since 3.12, an object that -X dev has poisoned looks immortal, which hides a late change of its count.
    ways = [[python], [python, "-Xdev"], ["env", "PYTHONMALLOC=malloc", python]]
    for way in ways[:1] if is_warning else ways:
        command = [*way, script, str(PLAIN_ROUNDS)]
        ending = plain_ending(command, folder)
        if ending and (is_warning or ending not in ("not atomic", "exception")):
            return "" if plain_ending([*command[:-1], "25", "locked"], folder) else ending
    return ""


def install(package: str, name: str, folder: Path) -> str | None:
    """An interpreter that has the package's newest release. uv makes one far sooner than venv and pip do."""
    base = interpreters.find(name) or sys.exit(f"no Python {name}: run ci/pythons")
    uv = [str(Path(with_packages(interpreters.SYSTEM, "system", ("uv",))).with_name("uv")), "--quiet"]
    subprocess.run([*uv, "venv", "--clear", f"--python={base}", str(folder)], check=True)
    python = str(folder / "bin/python")
    command = [*uv, "pip", "install", "--only-binary=:all:", f"--python={python}", package]
    return None if subprocess.run(command, stderr=subprocess.DEVNULL).returncode else python


def audit(package: str, modules: list[str], build: str, folder: Path, runs: int) -> dict[str, Any]:
    found = (install(package, name, folder / "venv") for name in BUILDS[build])
    python = next(filter(None, found), None)
    if not python:
        return {"skipped": "no wheel"}
    query = "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))"
    version = subprocess.check_output([python, "-c", query, package], text=True).strip()
    query = f"import sys, {', '.join(modules)}; print(sys._is_gil_enabled())"
    if build != "gil" and subprocess.run([python, "-c", query], capture_output=True).stdout == b"True\n":
        return {"version": version, "skipped": "turns the GIL back on"}
    result = folder / "result.json"
    command = [str(ROOT / "stress"), "audit", "--jobs=1", "--seed=1", f"--runs={runs}", "--timeout=5"]
    command += [f"--python={python}", f"--out={folder}", f"--json={result}", *modules]
    with (folder / "log").open("wb") as log:
        limit = ["timeout", "--preserve-status", "--signal=INT", str(AUDIT_SECONDS * runs)]
        status = subprocess.call([*limit, *command], cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    if status not in (0, 1, INTERRUPTED):
        return {"version": version, "skipped": f"exit status {status}"}
    targets = json.loads(result.read_bytes())["targets"]
    methods = [target["methods"] for target in targets if "methods" in target]
    return {
        "version": version,
        "python": next((target["python"] for target in targets if target["python"]), build),
        "tested": sum(not target["skipped"] for target in targets),
        "types": len(targets),
        "cut_short": status == INTERRUPTED,
        "teams": sum(
            team["result"] != "untried" for each in methods for team in each["pairs"] + each["triples"]
        ),
        "findings": [
            {
                "script": Path(finding["script"]).name,
                "kind": finding["kind"],
                "plain": confirm(finding, python, folder),
            }
            for target in targets
            for finding in target["failures"] + target["warnings"]
            if finding.get("script")
        ],
    }


def confirm_again(record: dict[str, Any], folder: Path) -> None:
    """A race that needs two free cores may not have come on a busy machine."""
    for finding in record.get("findings", ()):
        if not finding["plain"]:
            located = {**finding, "script": str(folder / "audit" / finding["script"])}
            finding["plain"] = confirm(located, str(folder / "venv/bin/python"), folder)


def print_record(package: str, build: str, record: dict[str, Any]) -> None:
    title = f"{package} {record.get('version', '')}".strip() + f", {record.get('python', build)}"
    if "skipped" in record:
        print(f"{title}: {record['skipped']}")
    else:
        print(
            f"{title}: {record['tested']} of {record['types']} rows tested, {record['teams']} teams"
            + ", cut short" * record["cut_short"]
        )
    for finding in record.get("findings", ()):
        print(
            f"    {finding['script']}: {finding['kind']}; plain Python: {finding['plain'] or 'not confirmed'}"
        )
    sys.stdout.flush()


def main() -> None:
    packages = read_packages()
    parser = argparse.ArgumentParser("ci/hunt", description=__doc__)
    parser.add_argument(
        "packages", nargs="*", metavar="PACKAGE", help="of ci/suites/hunted.txt (default: all)"
    )
    parser.add_argument("--build", choices=BUILDS, help="only with this kind of interpreter")
    parser.add_argument("--runs", type=int, default=2, help="for each audit (default: 2)")
    parser.add_argument("--confirm-again", action="store_true", help="the recorded findings that were not")
    parser.add_argument("--out", type=Path, default=Path("stress-out/hunt"), help="for the scripts and logs")
    options = parser.parse_args()
    for package in set(options.packages) - set(packages):
        parser.error(f"there is no package {package}")
    for package in options.packages or packages:
        for build in [options.build] if options.build else BUILDS:
            folder = options.out.resolve() / f"{package}-{build}"
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / "record.json"
            if path.exists():
                record = json.loads(path.read_bytes())
                if options.confirm_again:
                    confirm_again(record, folder)
            else:
                record = audit(package, packages[package], build, folder, options.runs)
            path.write_text(json.dumps(record))
            print_record(package, build, record)


if __name__ == "__main__":
    main()

"""Runs packages' own suites plainly and with `pytest --stress`, and compares their times and outcomes.

Both sides have one added test, which is a program of tests/cases/ with a race that plain runs do not hit.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from e2e import interpreters  # noqa: E402

PYTEST = "pytest==9.1.1"
TIMES_PLAIN, ADDED_SECONDS = 3, 15  # the most that a stressed suite may take
RACY_TEST = "test_added_race"
# The program's globals are not the test module's, since pytest's collection would touch them and so load the
# lazy module. SQLAlchemy collects only the methods of its own test classes.
AS_FUNCTION = """
import runpy
main = runpy.run_path({program!r})["main"]
def {name}(): main()
"""
AS_METHOD = """
import runpy
from sqlalchemy.testing import fixtures
main = runpy.run_path({program!r})["main"]
class AddedTest(fixtures.TestBase):
    def {name}(self): main()
"""


class Package(NamedTuple):
    version: str
    tests: str = "tests"  # the folder, in the sdist
    arguments: str = "tests"
    requires: str = ""
    python: str = "system"
    race: str = "lazyloader"  # the case that is added
    tests_in_wheel: bool = False


PACKAGES = {
    "cachetools": Package("8.0.5"),
    "zstandard": Package("0.26.0", requires="cffi"),
    "wrapt": Package("2.5.2", race="textio-write"),  # Its tests remove the module that lazyloader loads.
    "filelock": Package(
        "3.20.3", requires="covdefaults pytest-asyncio pytest-cov pytest-mock pytest-timeout virtualenv"
    ),
    "janus": Package("2.1.1", requires="pytest-asyncio pytest-benchmark pytest-cov"),
    "multidict": Package(
        "7.3.0",
        arguments="tests --no-cov",
        requires="objgraph psutil pytest-codspeed pytest-cov",
        python="3.14t",
        race="memoryview-slice",
    ),
    "sqlalchemy": Package(
        "2.1.10", "test/engine", f"test/engine/test_pool.py test/engine/{RACY_TEST}.py", "greenlet"
    ),
    "asgiref": Package("3.13.0", requires="pytest-asyncio"),
    "blinker": Package("1.9.0", requires="pytest-asyncio"),
    "boltons": Package("26.2.0"),
    "cached-property": Package("2.0.1", requires="freezegun"),
    "dogpile.cache": Package(
        "1.5.0", arguments=f"tests/test_utils.py tests/cache/test_region.py tests/{RACY_TEST}.py"
    ),
    # Its sdist lacks a file that these two import.
    "mmh3": Package(
        "5.3.2",
        arguments="tests --ignore=tests/test_mmh3.py --ignore=tests/test_mmh3_hasher.py",
        python="3.14t",
        race="memoryview-slice",
    ),
    "pebble": Package("5.2.3", "test", "test -k 'thread or Thread or added'"),
    "prometheus-client": Package("0.26.0", arguments=f"tests/test_core.py tests/{RACY_TEST}.py"),
    "tenacity": Package("9.2.1", requires="tornado typeguard"),
    # The tests of f2py need Meson and a Fortran compiler. Hypothesis would load lazyloader's module.
    "numpy": Package(
        "2.4.6",
        "numpy/tests",
        "--pyargs numpy -m 'not slow' --ignore-glob=/*/f2py/*",
        "hypothesis",
        race="textio-write",
        tests_in_wheel=True,
    ),
}


class Side(NamedTuple):
    seconds: float
    outcomes: dict[str, str]


class Checkout:
    """An environment with the package's wheel, and a folder with its tests."""

    def __init__(self, name: str, out: Path) -> None:
        self.name, self.package, self.folder = name, PACKAGES[name], out / name
        self.python, self.source = self.folder / "venv/bin/python", self.folder / "source"

    def pip(self, *words: object) -> None:
        quietly = ["--quiet", "--disable-pip-version-check"]
        subprocess.run([self.python, "-m", "pip", *quietly, *map(str, words)], check=True)

    def prepare(self) -> None:
        package, release = self.package, f"{self.name}=={self.package.version}"
        if self.source.exists():
            return
        python = interpreters.find(package.python) or sys.exit(f"no Python {package.python}: run ci/pythons")
        subprocess.run([python, "-m", "venv", self.python.parents[1]], check=True)
        self.pip("install", release, PYTEST, *package.requires.split())
        if package.tests_in_wheel:
            (tests,) = self.folder.glob(f"venv/lib/*/site-packages/{package.tests}")
            self.source.mkdir()
        else:
            self.pip("download", "--no-deps", f"--no-binary={self.name}", f"--dest={self.folder}", release)
            (sdist,) = self.folder.glob("*.tar.gz")
            shutil.unpack_archive(sdist, self.folder)
            (self.folder / sdist.name.removesuffix(".tar.gz")).rename(self.source)
            shutil.rmtree(self.source / self.name, ignore_errors=True)  # It would hide the wheel's.
            tests = self.source / package.tests
        template = AS_METHOD if self.name == "sqlalchemy" else AS_FUNCTION
        program = ROOT / "tests/cases" / package.race / "natural.py"
        (tests / f"{RACY_TEST}.py").write_text(template.format(program=str(program), name=RACY_TEST))

    def pytest(self, side: str, *options: str) -> Side:
        junit = self.folder / f"{side}.xml"
        junit.unlink(missing_ok=True)
        shutil.rmtree(self.source / ".pytest_cache", ignore_errors=True)
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "harness/python")}
        words = [
            str(self.python),
            "-m",
            "pytest",
            *shlex.split(self.package.arguments),
            f"--junitxml={junit}",
            *options,
        ]
        began = time.monotonic()
        with (self.folder / f"{side}.log").open("wb") as log:
            subprocess.run(words, cwd=self.source, env=environment, stdout=log, stderr=subprocess.STDOUT)
        seconds, outcomes = time.monotonic() - began, {}
        for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else ():
            verdicts = [part.tag for part in case if part.tag in ("failure", "error", "skipped")]
            outcomes[f"{case.get('classname')}::{case.get('name')}"] = verdicts[0] if verdicts else "passed"
        return Side(seconds, outcomes)

    def compare(self) -> bool:
        """Prints a row of the table, and a line for each outcome that differs."""
        # This compiles the files, for which neither side should pay.
        self.pytest("collect", "--collect-only")
        plain, result = self.pytest("plain"), self.folder / "result.json"
        stressed = self.pytest("stressed", "-pgilstress.pytest_plugin", "--stress", f"--stress-json={result}")
        targets = json.loads(result.read_bytes())["targets"]
        limit = TIMES_PLAIN * plain.seconds + ADDED_SECONDS
        changes = {
            test: (plain.outcomes.get(test), stressed.outcomes.get(test))
            for test in sorted({*plain.outcomes, *stressed.outcomes})
            if plain.outcomes.get(test) != stressed.outcomes.get(test)
        }
        added = [changes.pop(test) for test in list(changes) if test.endswith(RACY_TEST)]
        is_found = added == [("passed", "failure")]
        outcomes = [outcome for test, outcome in plain.outcomes.items() if test.endswith(RACY_TEST)]
        race = "Fails" if is_found else "MISSED" if outcomes == ["passed"] else "DOES NOT PASS PLAINLY"
        print(
            f"| {self.name} {self.package.version} | {len(plain.outcomes):,} | {plain.seconds:.1f} s"
            f" | {stressed.seconds:.1f} s | {limit:.1f} s | {len(targets):,}"
            f" | {sum(target['runs'] for target in targets):,} | {race}"
            f" | {len(changes)} |"
        )
        for test, (before, after) in changes.items():
            print(f"    {test}: {before}, then {after}")
        sys.stdout.flush()
        return is_found and stressed.seconds <= limit


def main() -> int:
    parser = argparse.ArgumentParser("ci/whole-suites", description=__doc__)
    parser.add_argument(
        "packages", nargs="*", metavar="PACKAGE", help=f"of {', '.join(PACKAGES)} (default: all)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("stress-out/whole-suites"), help="for the environments and logs"
    )
    options = parser.parse_args()
    for name in set(options.packages) - set(PACKAGES):
        parser.error(f"there is no package {name}")
    checkouts = [Checkout(name, options.out.resolve()) for name in options.packages or PACKAGES]
    for checkout in checkouts:
        checkout.prepare()
    print("| Suite | Tests | Plain | Stressed | Limit | Searched | Runs | Added race | Other differences |")
    print("|---" * 9 + "|", flush=True)
    return 0 if all([checkout.compare() for checkout in checkouts]) else 1


if __name__ == "__main__":
    sys.exit(main())

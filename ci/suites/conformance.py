"""Runs CPython's own tests plainly and under control with nothing forced, and compares each outcome."""

from __future__ import annotations

import argparse
import importlib
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import sides
from cpython_tests import ask, with_tests
from sides import ROOT, SUITES, Outcomes

PYTHONS = ["system", "3.15", "3.14t"]  # Debian's 3.11, the newest release, and a free-threaded build
AREAS = {
    "operating system": "test_os test_posix test_resource test_fcntl test_pty test_tempfile",
    "signals": "test_signal test_threadsignals _test_eintr",
    "time": "test_time test_sched",
    "processes": "test_subprocess test_popen test_fork1 test_wait3 test_wait4",
    "I/O": "test_io test_fileio test_file_eintr test_select test_selectors test_poll test_epoll",
    "sockets": "test_socket",
    "asyncio": "test_asyncio",
    "concurrent.futures": "test_concurrent_futures",
}
MODULES = " ".join(AREAS.values()).split()
QUICK = "test_os test_posix test_time test_sched test_fileio test_epoll test_popen".split()
MOVED = {"test_posix": "test_os", "test_fileio": "test_io"}  # In 3.15 these are parts of a package.
SECOND_LOOKS = 2  # A real race or a busy machine can fail a test once, on either side.
NOT_RUN = ["not run", ""]
CANNOT_TEST = 125


def kind_of(outcomes: Outcomes, test: str) -> str:
    """A crash or a hang is one more way to fail."""
    return outcomes.get(test, NOT_RUN)[0].replace("stopped", "failed")


@dataclass
class Comparison:
    """One module on one interpreter."""

    name: str
    python: Path
    module: str
    plain: Outcomes = field(default_factory=dict)
    controlled: Outcomes = field(default_factory=dict)
    unsteady: list[str] = field(default_factory=list)  # They differed once, and then did not.

    def differing(self) -> list[str]:
        tests = sorted({*self.plain, *self.controlled})
        return [each for each in tests if len({kind_of(side, each) for side in self.both()}) > 1]

    def both(self) -> tuple[Outcomes, Outcomes]:
        return self.plain, self.controlled

    def file(self, out: Path, suffix: str) -> Path:
        return out / self.name / f"{self.module}.{suffix}"

    def run_side(self, out: Path, side: str, only: list[str]) -> Outcomes:
        log = self.file(out, f"{side}.log")
        return sides.run(self.python, f"test.{self.module}", only, side == "controlled", log)

    def make(self, options: argparse.Namespace, known: list[Known]) -> Comparison:
        out, kept = options.out, self.file(options.out, "plain.json")
        kept.parent.mkdir(parents=True, exist_ok=True)
        for side in "plain", "controlled":
            self.file(out, f"{side}.log").write_bytes(b"")
        reuse = options.reuse_plain and kept.exists()
        self.plain = json.loads(kept.read_text()) if reuse else self.run_side(out, "plain", ["*"])
        kept.write_text(json.dumps(self.plain, indent=1))
        self.controlled = self.run_side(out, "controlled", ["*"])
        at_first = self.differing()
        for _ in range(SECOND_LOOKS):
            new = [test for test in self.differing() if not any(k.covers(self.name, test) for k in known)]
            # A crash or a hang that comes only now and then is just what this check is for.
            new = [test for test in new if self.controlled.get(test, NOT_RUN)[0] != "stopped"]
            if new:
                self.plain.update(self.run_side(out, "plain", new))
                self.controlled.update(self.run_side(out, "controlled", new))
        self.unsteady = sorted(set(at_first) - set(self.differing()))
        self.file(out, "controlled.json").write_text(json.dumps(self.controlled, indent=1))
        print(f"{self.name} {self.module}: {len(self.differing())} of {len(self.plain)} differ", flush=True)
        return self


@dataclass
class Known:
    """A line of differences.txt."""

    pythons: str
    tests: str
    reason: str

    def covers(self, name: str, test: str) -> bool:
        return fnmatchcase(name, self.pythons) and fnmatchcase(test, self.tests)

    def was_left_out(self, done: list[Comparison]) -> bool:
        """Whether its module was compared on one of its interpreters, and no test of that name ran."""
        module = self.tests.split(".")[1]
        own = [each for each in done if fnmatchcase(each.name, self.pythons) and each.module == module]
        ran = (test for each in own for test, (outcome, _) in each.plain.items() if outcome != "skipped")
        return bool(own) and not any(fnmatchcase(test, self.tests) for test in ran)


def read_known(path: Path) -> list[Known]:
    known = []
    for line in sides.entries(path):
        words = line.split(maxsplit=2)
        if len(words) < 3 or not any(words[1].startswith(f"test.{module}.") for module in MODULES):
            raise ValueError(f"{path}: this is not INTERPRETERS test.MODULE.TESTS REASON: {line}")
        known.append(Known(*words))
    return known


def complaints(done: list[Comparison], known: list[Known]) -> list[str]:
    found = [f"{k.pythons} {k.tests} is listed, but did not run" for k in known if k.was_left_out(done)]
    for each in done:
        if not any(outcome == "passed" for outcome, _ in each.plain.values()):
            found.append(f"{each.name} {each.module} has no test that passes under plain Python")
        for test in each.differing():
            if not any(k.covers(each.name, test) for k in known):
                (plain, one), (controlled, other) = (side.get(test, NOT_RUN) for side in each.both())
                found.append(
                    f"{each.name} {test} {plain} plainly, and {controlled} under control\n{one}{other}"
                )
    return found


def print_counts(done: list[Comparison]) -> None:
    columns = ["tests", "passed", "skipped", "failed", "differ"]
    print("\n| Python | Area | Tests | Both pass | Both skip | Both fail | Differ |\n" + "|---" * 7 + "|")
    for name in dict.fromkeys(each.name for each in done):
        for area, modules in {**AREAS, "all": " ".join(MODULES)}.items():
            counts: Counter[str] = Counter()
            for each in (each for each in done if each.name == name and each.module in modules.split()):
                differing = each.differing()
                alike = [kind_of(each.plain, test) for test in each.plain if test not in differing]
                counts.update(alike)
                counts.update(tests=len(alike) + len(differing), differ=len(differing))
            if counts:
                print(f"| {name} | {area} |", *(f"{counts[column]} |" for column in columns))
    print()
    for each in done:
        for test in each.unsteady:
            print(f"{each.name} {test} differed once, and agreed when it was run again")


def plan(name: str, modules: list[str]) -> list[Comparison]:
    sys.path.append(str(ROOT / "tests"))
    found = importlib.import_module("e2e.interpreters").find(name)
    if not found:
        raise ValueError(f"there is no Python {name}; ci/pythons gets it")
    python = with_tests(Path(found), ROOT / "build/conformance" / name)
    tests = Path(ask(python, "sysconfig.get_path('stdlib')"), "test")
    homes = (
        MOVED[each] if each in MOVED and not (tests / f"{each}.py").exists() else each for each in modules
    )
    return [Comparison(name, python, module) for module in dict.fromkeys(homes)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/conformance", description=__doc__)
    add = parser.add_argument
    add("modules", nargs="*", metavar="MODULE", help="only these, such as test_signal")
    add("--python", action="append", metavar="NAME", help=f"default: {', '.join(PYTHONS)}")
    add("--quick", action="store_true", help="only the modules that take seconds, on the system's Python")
    add("--jobs", type=int, default=4, metavar="N", help="modules at a time; they mostly sleep (default: 4)")
    add("--out", type=Path, default="stress-out/conformance", metavar="DIR", help="for outcomes and logs")
    add("--known", type=Path, default=SUITES / "differences.txt", metavar="FILE", help="known differences")
    add("--reuse-plain", action="store_true", help="take the plain outcomes from --out, if they are there")
    options = parser.parse_args()
    for module in set(options.modules) - set(MODULES):
        parser.error(f"{module} is not one of {', '.join(MODULES)}")
    known = read_known(options.known)
    modules = options.modules or (QUICK if options.quick else MODULES)
    names = options.python or (PYTHONS[:1] if options.quick else PYTHONS)
    planned = [each for name in names for each in plan(name, modules)]
    sides.leave_the_network()
    sides.stop_ignoring_signals()
    with ThreadPoolExecutor(options.jobs) as pool:
        done = list(pool.map(lambda each: each.make(options, known), planned))
    print_counts(done)
    found = complaints(done, known)
    print(*(f"FAILED {each}" for each in found), f"conformance: {'FAILED' if found else 'passed'}", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"ci/conformance: {error}", file=sys.stderr)
        sys.exit(CANNOT_TEST)

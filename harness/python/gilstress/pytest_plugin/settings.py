"""Each setting is both an option, --stress-max-stall=5, and a keyword of the marker, max_stall=5."""

from __future__ import annotations

import argparse
import os
import re
import sys
import time
from typing import Any, Callable, NamedTuple

import pytest

from .request import MOST_THREADS

# Taken before conftest files and test modules add to the path.
IMPORTS_FROM_CWD = "" in sys.path or os.getcwd() in sys.path
STARTED = time.monotonic()  # A budget counts from here.
# With one of these, each test has a search of its own, and no share of the suite's.
FOR_EACH_TEST = ("runs", "time", "expect", "no_snapshot", "snapshot_before")


def whole(least: int, most: int = 2**63 - 1) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not re.fullmatch("[0-9]+", str(value)) or not least <= int(value) <= most:
            limit = f" to {most}" if most < 2**32 else ""
            raise argparse.ArgumentTypeError(f"takes a whole number from {least}{limit}, not {value!r}")
        return int(value)

    return convert


def real(zero_allowed: bool = False) -> Callable[[Any], float]:
    def convert(value: Any) -> float:
        try:
            number = float(str(value))
        except ValueError:
            number = -1
        if not 0 <= number <= 1e9 or not (number or zero_allowed):
            bound = "from" if zero_allowed else "above"
            raise argparse.ArgumentTypeError(f"takes a number {bound} 0, not {value!r}")
        return number

    return convert


def matching(pattern: str, description: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if not isinstance(value, (str, os.PathLike)) or not re.fullmatch(pattern, str(value)):
            raise argparse.ArgumentTypeError(f"takes {description}, not {value!r}")
        return str(value)

    return convert


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise argparse.ArgumentTypeError(f"takes True or False, not {value!r}")
    return value


class Setting(NamedTuple):
    convert: Callable[[Any], Any]
    metavar: str
    help: str
    repeats: bool = False


def one_of(choices: str, help: str) -> Setting:
    return Setting(matching(choices, "one of " + choices.replace("|", ", ")), choices, help)


text = matching("[^\0]+", "a name")

# These go to the command as they are.
PASSED_ON = {
    "runs": Setting(whole(1), "N", "at most N runs of each test, whether it has threads or not"),
    "time": Setting(real(), "SECONDS", "at most this long for each test"),
    "seed": Setting(whole(0), "N", "the first seed (default: 1)"),
    "jobs": Setting(whole(1, 256), "N", "runs of one test at a time (default: 1)"),
    "shard": Setting(matching("[0-9]+/[0-9]+", "I/N"), "I/N", "this machine's share of each test's runs"),
    "keep_going": Setting(switch, "", "go on after a test's first failure, and report each distinct one"),
    "expect": one_of("clean|failure|any", "what counts as a pass"),
    "mode": one_of("controlled|chaos", "one thread at a time, or all in parallel with injected delays"),
    "strategy": Setting(text, "NAME", "only this strategy"),
    "native_races": one_of("on|off", "whether the search stops threads inside native code"),
    "cpus": Setting(whole(1, 1024), "N", "the number of processors that the test sees (default: 2)"),
    "gc_threshold": Setting(whole(1, 1000000), "N", "collect whenever N containers are young"),
    "max_stall": Setting(real(zero_allowed=True), "MS", "virtual time that stalls may add to a run"),
    "excuse_delays": Setting(
        switch, "", "an exception that needs a stall to outlast a timeout is only a note"
    ),
    "timeout": Setting(real(), "SECONDS", "when a run counts as hung"),
    "max_memory": Setting(real(), "MB", "resident memory at which a run is stopped"),
    "finalize": one_of("always|auto|never", "whether runs go through interpreter and process exit"),
    "preload": Setting(text, "MODULE", "import this before the snapshot", repeats=True),
    "no_snapshot": Setting(switch, "", "make each run a new process, imports and fixtures included"),
    "real_time": Setting(switch, "", "use the real clock"),
    "no_follow": Setting(switch, "", "leave child processes uncontrolled"),
    "ignore": Setting(text, "ID|FILE", "a known failure: counted, but not failing", repeats=True),
    "strict": Setting(switch, "", "gilstress's warnings count as failures"),
}
SETTINGS = {
    **PASSED_ON,
    "threads": Setting(whole(1, MOST_THREADS), "N", "run each body on N threads at once"),
    "snapshot_before": Setting(text, "FIXTURE|all", "set up this fixture, and those after it, in each run"),
    "out": Setting(text, "DIR", "replays and reports, in a folder for each test (default: stress-out)"),
    "html": Setting(switch, "", "write report.html into the folder of each failed test"),
    "trace": Setting(switch, "", "write trace.json, for Perfetto, into the folder of each failed test"),
}
KEYWORDS = {**SETTINGS, "replay": Setting(text, "FILE", "")}


def dashed(name: str) -> str:
    return name.replace("_", "-")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("gilstress", "searching the schedules of threads and the collector (gilstress)")
    group.addoption("--stress", action="store_true", help="stress every selected test, marked or not")
    group.addoption("--no-stress", action="store_true", help="stress no test: run the marked ones plainly")
    for name, setting in SETTINGS.items():
        how: dict[str, Any] = {"action": "store_true"}
        if setting.convert is not switch:
            action = "append" if setting.repeats else "store"
            how = {"action": action, "type": setting.convert, "metavar": setting.metavar}
        group.addoption(f"--stress-{dashed(name)}", default=None, help=setting.help, **how)
    group.addoption(
        "--stress-budget",
        type=real(),
        metavar="SECONDS",
        help="for the whole of pytest's run (default: twice the tests' plain time, plus 10 s)",
    )
    group.addoption("--stress-json", metavar="FILE", help="write a result file with a target for each test")


def add_markers(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "stress(runs=N, threads=N, replay=FILE, ...): search the test's schedules with gilstress."
        " Each --stress-NAME option is a keyword.",
    )
    config.addinivalue_line("markers", "no_stress: run the test plainly, even with --stress.")


def of_marker(marker: pytest.Mark) -> dict[str, Any]:
    if marker.args:
        raise ValueError("takes keywords only, such as runs=1000")
    found = {}
    for name, value in marker.kwargs.items():
        if name not in KEYWORDS:
            raise ValueError(f"has no keyword {name!r}; it has {', '.join(sorted(KEYWORDS))}")
        convert = KEYWORDS[name].convert
        try:
            if KEYWORDS[name].repeats:
                found[name] = list(map(convert, value if isinstance(value, (list, tuple)) else [value]))
            elif value is not None:
                found[name] = convert(value)
        except argparse.ArgumentTypeError as error:
            raise ValueError(f"keyword {name!r} {error}") from None
    return found


def of_options(options: Any) -> dict[str, Any]:
    values = {name: getattr(options, f"stress_{name}", None) for name in SETTINGS}
    return {name: value for name, value in values.items() if value is not None}


def searches_suite(options: Any) -> bool:
    """Whether the tests that are not marked are to share one search."""
    given = of_options(options)
    is_dry = any(getattr(options, name, False) for name in ("collectonly", "setuponly", "setupplan", "help"))
    is_asked = getattr(options, "stress", False) and not options.no_stress and not is_dry
    return bool(is_asked) and not given.keys() & FOR_EACH_TEST and given.get("mode") != "chaos"


def of_test(item: pytest.Item) -> dict[str, Any]:
    """The settings that are given. The marker nearest to the test wins, and any marker over an option."""
    found = of_options(item.config.option)
    for marker in reversed(list(item.iter_markers("stress"))):
        for name, value in of_marker(marker).items():
            found[name] = found.get(name, []) + value if KEYWORDS[name].repeats else value
    return found


def as_arguments(settings: dict[str, Any]) -> list[str]:
    arguments = []
    for name, setting in PASSED_ON.items():
        value = settings.get(name, False)
        if value is True:
            arguments.append(f"--{dashed(name)}")
        elif value is not False:
            arguments += [f"--{dashed(name)}={each}" for each in (value if setting.repeats else [value])]
    return arguments

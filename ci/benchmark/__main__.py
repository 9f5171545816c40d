"""Measures the seconds to the first failure, of gilstress and of its peers, on the same programs."""

from __future__ import annotations

import argparse
import fcntl
import fnmatch
import json
import resource
import signal
import sys
from pathlib import Path

from .contenders import CONTENDERS, OURS, is_ours
from .figures import Figures
from .prepare import Unavailable, call, environment_with
from .programs import BUILD, HALVES, HERE, all_programs
from .report import markdown
from .results import BadResults, Results
from .rounds import Rounds, hardware
from .watch import cores

WRONG_USAGE, CANNOT_TEST, INTERRUPTED = 2, 125, 130
BUDGET, QUICK_BUDGET = 10.0, 1.0
RESULTS = "results.jsonl"


def count(text: str) -> int:
    if not 0 < int(text) <= 1000:
        raise ValueError(text)
    return int(text)


def seconds(text: str) -> float:
    if not 0 < float(text) <= 86400:
        raise ValueError(text)
    return float(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench", description=__doc__)
    add = parser.add_argument
    add(
        "--program",
        action="append",
        metavar="PATTERN",
        help="only these, such as 'logging-*'; may be repeated",
    )
    add("--contender", action="append", metavar="PATTERN", help="only these, such as 'gilstress*'; likewise")
    add("--half", choices=HALVES, help="only this half of split.txt")
    add("--budget", type=seconds, metavar="SECONDS", help=f"for each trial (default: {BUDGET:g})")
    add("--trials", type=count, metavar="N", help=f"for each contender (default: 3, and 10 for {OURS})")
    add("--jobs", type=count, default=cores(), metavar="N", help="searches side by side (default: the cores)")
    add("--quick", action="store_true", help=f"one trial of {QUICK_BUDGET:g} s, and no strategy alone")
    add("--out", type=Path, metavar="DIR", help="default: stress-out/bench, or bench-quick; resumed if there")
    add("--again", action="store_true", help="make the chosen trials anew, though --out has them")
    add("--no-plot", action="store_true", help="need no matplotlib")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--prepare", action="store_true", help="only build and install")
    only("--report", action="store_true", help="only sum up what is in --out")
    options = parser.parse_args()
    options.budget = options.budget or (QUICK_BUDGET if options.quick else BUDGET)
    options.trials = options.trials or (1 if options.quick else None)
    options.out = (options.out or Path("stress-out/bench" + "-quick" * options.quick)).absolute()

    def chosen(names: list[str], patterns: list[str] | None) -> list[str]:
        for pattern in patterns or []:
            if not fnmatch.filter(names, pattern):
                parser.error(f"{pattern} matches none of {', '.join(names)}")
        return [name for name in names if any(fnmatch.fnmatch(name, one) for one in patterns or ["*"])]

    in_half = [program.name for program in all_programs() if options.half in (None, program.half)]
    options.programs = chosen(in_half, options.program)
    options.contenders = chosen([contender.name for contender in CONTENDERS], options.contender)
    if options.quick and not options.contender:
        options.contenders = [name for name in options.contenders if name == OURS or not is_ours(name)]
    return options


def plotter() -> Path:
    return environment_with("system", ("matplotlib==3.10.*",), isolated=True) / "python"


def draw(figures: Figures, folder: Path) -> None:
    def role(name: str) -> str:
        return "all" if name == OURS else "strategy" if is_ours(name) else "peer"

    curves = [{"name": name, "role": role(name), "steps": figures.curve(name)} for name in figures.contenders]
    data = {"budget": figures.budget, "programs": len(figures.programs), "curves": curves}
    (folder / "curves.json").write_text(json.dumps(data))
    call(plotter(), HERE / "plot.py", folder / "curves.json", folder / "bugs-found.svg")


def measure(options: argparse.Namespace) -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("bench: waiting for another benchmark in this checkout", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        results = Results(options.out / RESULTS)
        if not options.prepare:
            results.begin(options.budget, options.jobs, hardware())
        rounds = Rounds(options, results)
        rounds.prepare(
            [program for program in all_programs() if program.name in options.programs],
            [contender for contender in CONTENDERS if contender.name in options.contenders],
        )
        if not options.prepare:
            rounds.run()
        elif not options.no_plot:
            plotter()


def sum_up(options: argparse.Namespace) -> None:
    results = Results(options.out / RESULTS)
    figures = Figures(results, options.programs, options.contenders) if results.header else None
    if not figures or not figures.cells:
        raise Unavailable(f"{results.path} has none of the chosen trials")
    text = markdown(figures)
    (options.out / "table.md").write_text(text)
    print(text, end="", flush=True)
    if not options.no_plot:
        draw(figures, options.out)


def main() -> int:
    options, status = parse(), 0
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would be charged to whoever found the crash
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        try:
            if not options.report:
                measure(options)
        except KeyboardInterrupt:
            print("bench: interrupted; the same command goes on from here", file=sys.stderr)
            status = INTERRUPTED
        if not options.prepare:
            sum_up(options)
    except (BadResults, OSError, Unavailable) as error:
        print(f"bench: {error}", file=sys.stderr)
        return status or (CANNOT_TEST if isinstance(error, Unavailable) else WRONG_USAGE)
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


sys.exit(main())

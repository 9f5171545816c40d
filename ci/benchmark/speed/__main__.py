"""Measures what a run costs. Each figure is a ratio of two measurements that are made one after the other."""

from __future__ import annotations

import argparse
import resource
import sys
from typing import Callable, Tuple

from ..prepare import Unavailable, build, interpreter, stress_target, warm_up
from ..programs import BUILD, HERE, scenario
from ..rounds import hardware
from .timing import campaign, compiled, plain, plain_work, script, seconds_a_run, stressed_work, target

Pair = Tuple[float, float]  # seconds; the figure is the first over the second


def nanny() -> Pair:
    fixed = scenario("pyopencl-nanny/fixed", "tune").twin
    build(fixed)
    warm_up(fixed)
    arguments = fixed.name, fixed.source, fixed.folder, fixed.entry, "", 0, ""
    fresh = plain([interpreter("system"), HERE / "inside/once.py", *arguments], times=5)
    return fresh, seconds_a_run("--finalize", "never", *stress_target(fixed), seconds=5)


def opencl_script() -> Pair:
    words = script("opencl_copies")
    return plain(words, times=5), seconds_a_run(*target(words), seconds=10)


def empty_run() -> Pair:
    library, forks = compiled("fork_loop", "-shared", "-fPIC"), 3000
    bare = plain_work(script("empty", library, forks)) / forks
    return seconds_a_run("--finalize", "never", *target(script("empty"))), bare


def slowdown(name: str, *arguments: int) -> Callable[[], Pair]:
    return lambda: (stressed_work(script(name, *arguments)), plain_work(script(name, *arguments)))


def sleeping() -> Pair:
    return 60, stressed_work(script("sleeper"))


def workers() -> Pair:
    words = target(script("steps", 4, 400))
    return seconds_a_run(*words), seconds_a_run(*words, jobs=2)


def threads() -> Pair:
    """Without starting the threads, which a run of one increment each does too."""

    def seconds(count: int) -> float:
        return stressed_work(script("steps", count, 200000)) - stressed_work(script("steps", count, count))

    return seconds(256), seconds(4)


def length() -> Pair:
    return stressed_work(script("steps", 4, 200000)), stressed_work(script("steps", 4, 20000))


RATIOS: dict[str, tuple[str, Callable[[], Pair]]] = {
    "nanny": ("A fresh process over a run: `pyopencl-nanny`, `fixed`, `--finalize never`", nanny),
    "opencl": ("A fresh process over a run: a PyOpenCL script, default options", opencl_script),
    "empty": ("An empty run over a bare fork and wait", empty_run),
    "compute-1": ("Stressed over plain: computing on one thread", slowdown("compute", 1, 2000)),
    "compute-4": ("Stressed over plain: computing on four threads", slowdown("compute", 4, 2000)),
    "queue": ("Stressed over plain: 100,000 items through a queue", slowdown("queue_items", 100000)),
    "sleep": ("A minute of sleep over its run", sleeping),
    "workers": ("A run with one worker over a run with two", workers),
    "threads": ("The same steps on 256 threads over 4", threads),
    "length": ("Ten times the steps over one", length),
}


def memory(runs: int) -> str:
    """Of the largest process so far, so it goes first, and is a bound for the supervisor."""
    result = campaign("--runs", runs, "--", compiled("two_threads"), jobs=2)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return f"The largest process in {result['runs']:,} runs ({result['seconds']:.0f} s): {megabytes:.0f} MB"


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/bench speed", description=__doc__)
    parser.add_argument("--only", action="append", choices=["memory", *RATIOS], help="may be repeated")
    parser.add_argument("--memory-runs", type=int, default=1000000, metavar="N")
    options = parser.parse_args()
    chosen = options.only or ["memory", *RATIOS]
    BUILD.mkdir(parents=True, exist_ok=True)
    print(hardware())
    try:
        if "memory" in chosen:
            print(memory(options.memory_runs))
        if RATIOS.keys() & chosen:
            print("\n| Measure | Ratio | Milliseconds |\n|---|---|---|", flush=True)
        for title, measure in (RATIOS[name] for name in chosen if name in RATIOS):
            over, under = measure()
            print(f"| {title} | {over / under:,.2f} | {over * 1e3:,.2f} and {under * 1e3:,.2f} |", flush=True)
    except Unavailable as error:
        print(f"bench: {error}", file=sys.stderr)
        return 125
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main())

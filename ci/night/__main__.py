"""Runs the scenarios, cases and fuzz targets within a time budget, then the slow checks, and sums up."""

from __future__ import annotations

import argparse
import fnmatch
import sys
import time
from pathlib import Path

from jobs import ROOT, all_jobs
from shift import Shift
from summary import summarize

INTERRUPTED = 130


def positive(text: str) -> int:
    if not 0 < int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def shard(text: str) -> tuple[int, int]:
    number, count = map(positive, text.split("/"))
    if number > count:
        raise ValueError(text)
    return number, count


def path(text: str) -> Path:
    return Path(text).absolute()


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/nightly", description=__doc__)
    add = parser.add_argument
    add(
        "--time", type=positive, default=3600, metavar="SECONDS", help="for all jobs together (default: 3600)"
    )
    add(
        "--seed", type=positive, default=time.strftime("%Y%m%d", time.gmtime()), help="default: today, in UTC"
    )
    add(
        "--shard",
        type=shard,
        metavar="I/N",
        help="this machine's share; --summarize then sums all of them up",
    )
    add("--jobs", type=positive, metavar="N", help="runs at a time (default: the cores that we may use)")
    add("--only", action="append", metavar="PATTERN", help="only the jobs that match, such as 'case/*'")
    add("--out", type=path, metavar="DIR", help="default: stress-out/nightly/SEED")
    add("--corpus", type=path, default="stress-out/corpus", metavar="DIR", help="kept from night to night")
    add("--known", type=path, default=ROOT / "ci/known-signatures", metavar="FILE", help="known signatures")
    add("--list", action="store_true", help="name the jobs, and run none")
    add("--summarize", action="store_true", help="only sum up what is in --out")
    options = parser.parse_args()
    options.out = options.out or path(f"stress-out/nightly/{options.seed}")
    options.shard = options.shard or (1, 1)
    if not options.known.is_file():
        parser.error(f"--known: there is no file {options.known}")
    if options.summarize:
        return summarize(options.out, options.known)

    jobs = all_jobs()
    for pattern in options.only or []:
        if not fnmatch.filter([job.name for job in jobs], pattern):
            parser.error(f"--only: no job matches {pattern}; --list names them")
    jobs = [job for job in jobs if any(fnmatch.fnmatch(job.name, each) for each in options.only or ["*"])]
    if options.list:
        print(*(job.name for job in jobs), sep="\n")
        return 0
    shift = Shift(options)
    shift.work(jobs)
    # One shard of several cannot judge: another may have found what it missed.
    status = summarize(options.out, options.known) if shift.shards == 1 else 0
    return INTERRUPTED if shift.stopped else status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        print(f"ci/nightly: {error}", file=sys.stderr)
        sys.exit(2)

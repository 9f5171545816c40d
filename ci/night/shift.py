"""One machine's share of a night. In each job's folder it leaves a log, a record and a result file."""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from jobs import ROOT, Job, cases, known_signatures

GRACE = 900  # seconds past its share, for a job's first build and for shrinking, before it is stopped
FUZZ_WEIGHTS = {"lifecycle": 4, "readers": 2}  # shares of the time; any other job has one
SCRIPT_LIMIT = 3600  # seconds; a job with a script takes what it needs, about ten minutes, on top of --time
CANNOT_TEST = 125


def weight(job: Job) -> int:
    return 0 if job.lacks or job.script else FUZZ_WEIGHTS.get(job.fuzzer or "", 1)


class Shift:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.shard, self.shards = options.shard
        self.stopped = False
        self.child: subprocess.Popen[bytes] | None = None
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, self.stop)

    def stop(self, *_: object) -> None:
        self.stopped = True
        if self.child and self.child.returncode is None:
            os.killpg(self.child.pid, signal.SIGTERM)

    def file(self, job: Job, suffix: str) -> Path:
        return self.options.out / job.name / f"shard-{self.shard}.{suffix}"

    def call(self, job: Job, words: list[object], limit: float, **variables: str) -> int:
        command = [str(word) for word in words]
        with open(self.file(job, "log"), "a", encoding="utf-8") as log:
            print("$", *map(shlex.quote, command), file=log, flush=True)
            if self.stopped:
                return -signal.SIGTERM
            try:
                self.child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, **variables},
                    start_new_session=True,
                )
            except OSError as error:
                print(error, file=log)
                return CANNOT_TEST
        for number, patience in (signal.SIGTERM, limit), (signal.SIGKILL, 60):
            try:
                return self.child.wait(patience)
            except subprocess.TimeoutExpired:
                os.killpg(self.child.pid, number)
        return self.child.wait()

    def out(self, job: Job) -> Path:
        """The shards of a search make such a folder each by themselves."""
        return self.options.out / job.name / (f"shard-{self.shard}" if job.fuzzer else "")

    def stress_options(self, job: Job) -> list[object]:
        """A known signature must not hide the failure that a job is there to find."""
        known = [] if job.expect == "failure" else known_signatures(self.options.known, job.name)
        ignored = self.file(job, "known")
        ignored.write_text("".join(f"{signature}\n" for signature in known), encoding="utf-8")
        return [
            "--out",
            self.out(job),
            "--json",
            self.file(job, "result.json"),
            "--expect",
            job.expect,
            "--ignore",
            ignored,
        ]

    def interpreter_options(self, job: Job) -> list[object] | None:
        """None if the job's packages cannot be installed."""
        try:
            return (
                ["--python", cases.with_packages(job.python, job.case.python, job.case.requires)]
                if job.case
                else []
            )
        except subprocess.CalledProcessError as error:
            with open(self.file(job, "log"), "a", encoding="utf-8") as log:
                print(error, file=log)
            return None

    def search(self, job: Job, seconds: int) -> int:
        interpreter = self.interpreter_options(job)
        if interpreter is None:
            return CANNOT_TEST
        variables, options = {}, [*self.stress_options(job), *interpreter]
        if job.case and job.case.sources:
            folder = self.file(job, "modules")
            folder.mkdir(exist_ok=True)
            if any(self.call(job, words, GRACE) for words in job.case.build_commands(job.python, folder)):
                return CANNOT_TEST
            variables["PYTHONPATH"] = str(folder)
        options += ["--time", seconds, "--seed", self.options.seed, "--shard", f"{self.shard}/{self.shards}"]
        options += [] if job.expect == "failure" else ["--keep-going"]
        return self.call(
            job, [ROOT / "stress", *options, *self.jobs(), *job.target], seconds + GRACE, **variables
        )

    def jobs(self) -> list[object]:
        return ["--jobs", self.options.jobs] if self.options.jobs else []

    def fuzz(self, job: Job, seconds: int) -> int:
        """Fuzzers do not share runs out. Each shard has a seed of its own, and their corpora add up."""
        corpus = self.options.corpus / "-".join(job.name.split("/")[1:])
        corpus.mkdir(parents=True, exist_ok=True)
        for path in ROOT.glob(f"fuzz/corpus/{job.fuzzer}/*"):
            if path.is_file():
                shutil.copy(path, corpus)
        seed = 1 + (self.options.seed * self.shards + self.shard) % (2**31 - 1)
        binary: list[object] = [ROOT / "fuzz/run", job.fuzzer, f"-artifact_prefix={self.file(job, '')}"]
        interpreter = self.interpreter_options(job)
        if interpreter is None:
            return CANNOT_TEST
        if job.fuzzer in ("schedule", "harness"):
            command = [ROOT / "stress", "fuzz", "--corpus", corpus, "--time", seconds, "--seed", seed]
            command += [*self.jobs(), *self.stress_options(job), *interpreter, *job.target]
        else:
            command = [*binary, f"-max_total_time={seconds}", f"-seed={seed}", corpus]
            command += ["--", *self.stress_options(job)] if job.fuzzer == "lifecycle" else []
        status = self.call(job, command, seconds + GRACE)
        if status == 0 and job.fuzzer != "harness":
            self.merge_corpus(job, binary, corpus, seconds)
        return status

    def merge_corpus(self, job: Job, binary: list[object], corpus: Path, seconds: int) -> None:
        """Keeps only the inputs that add coverage. Those that another shard adds meanwhile stay."""
        before = {path.name for path in corpus.iterdir()}
        with tempfile.TemporaryDirectory(dir=self.options.out) as scratch:
            kept = Path(scratch, "kept")
            kept.mkdir()
            target = [] if job.fuzzer == "readers" else ["--", "--out", self.out(job), *job.target]
            status = self.call(
                job, [*binary, "-merge=1", kept, corpus, *target], 60 + seconds, TMPDIR=scratch
            )
            names = {path.name for path in kept.iterdir()}
            if status != 0 or not names:
                return
            for name in names - before:
                shutil.copy(kept / name, corpus)
            for name in before - names:
                (corpus / name).unlink(missing_ok=True)

    def run_script(self, job: Job, turn: int) -> int:
        if turn % self.shards != self.shard - 1:
            return 0
        print(job.name, flush=True)
        words = [self.out(job) if word == "OUT" else word for word in job.script[1:]]
        return self.call(job, [ROOT / job.script[0], *words], SCRIPT_LIMIT)

    def work(self, jobs: list[Job]) -> None:
        deadline = time.monotonic() + self.options.time
        # Each job is on record from the start, so that one that is never reached is missed by the summary.
        for job in jobs:
            self.file(job, "").parent.mkdir(parents=True, exist_ok=True)
            for suffix in "log", "result.json":
                self.file(job, suffix).unlink(missing_ok=True)
            self.record(job, None)
        for index, job in enumerate(jobs):
            if job.lacks or self.stopped:
                continue
            if job.turn is not None:
                status = self.run_script(job, job.turn)
                self.record(job, None if self.stopped else status)
                continue
            share = (deadline - time.monotonic()) * weight(job) / sum(map(weight, jobs[index:]))
            seconds = max(1, math.floor(share))
            print(f"[{index + 1}/{len(jobs)}] {job.name}, for up to {seconds} s", flush=True)
            status = self.fuzz(job, seconds) if job.fuzzer else self.search(job, seconds)
            self.record(job, None if self.stopped else status)

    def record(self, job: Job, status: int | None) -> None:
        record = {"seed": self.options.seed, "shard": self.shard, "shards": self.shards, "status": status}
        record.update(fuzzer=job.fuzzer, expect=job.expect, lacks=job.lacks, turn=job.turn)
        draft = self.file(job, "record.part")
        draft.write_text(json.dumps(record) + "\n")
        draft.replace(self.file(job, "record.json"))

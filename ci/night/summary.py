"""One summary of what all shards left in a night's folder."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs import ROOT, known_signatures, read_json

SECTIONS = {
    "new": "New failures",
    "missed": "Expected failures that were not found",
    "incomplete": "Not tested in full",
    "known": "Known failures",
    "expected": "Expected failures, found",
    "notes": "What the searches left out",
    "left_out": "Not for this machine",
}
PASSING_OR_FAILING = (0, 1)


@dataclass
class Summary:
    known: Path
    seeds: set[int] = field(default_factory=set)
    jobs: dict[str, int] = field(default_factory=dict)  # the runs of each
    sections: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: {name: [] for name in SECTIONS})

    def add(self, section: str, job: str, text: str, **more: object) -> None:
        self.sections[section].append({"job": job, "text": text, **more})

    def add_failure(self, job: str, expect: str, failure: dict[str, Any]) -> None:
        known = known_signatures(self.known, job)
        is_known = failure["signature"] in known or failure["fingerprint"] in known
        section = "expected" if expect == "failure" else "known" if is_known else "new"
        for entry in self.sections[section]:
            if (entry["job"], entry["fingerprint"]) == (job, failure["fingerprint"]):
                entry["count"] += failure["count"]
                return
        self.add(
            section,
            job,
            failure["summary"],
            **{key: failure[key] for key in ("signature", "fingerprint", "count", "replay")},
        )

    def add_note(self, job: str, note: dict[str, str]) -> None:
        if not any(
            (entry["job"], entry["text"]) == (job, note["summary"]) for entry in self.sections["notes"]
        ):
            self.add("notes", job, note["summary"], kind=note["kind"])

    @property
    def status(self) -> int:
        return (
            1
            if self.sections["new"] or self.sections["missed"]
            else 125
            if self.sections["incomplete"]
            else 0
        )


def add_results(summary: Summary, job: str, paths: list[Path], merged: Path) -> list[dict[str, Any]]:
    """Counts the runs of one campaign, and returns its failures."""
    command = [str(word) for word in (ROOT / "stress", "merge", "--json", merged, *paths)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 2:
        summary.add("incomplete", job, done.stderr.strip())
        return []
    targets = read_json(merged)["targets"]
    for target in targets:
        summary.jobs[job] += target["runs"]
        for note in target["notes"]:
            summary.add_note(job, note)
        if target["skipped"]:
            summary.add("incomplete", job, target["skipped"])
    return [failure for target in targets for failure in target["failures"]]


def add_fuzzer_log(summary: Summary, job: str, log: Path) -> list[dict[str, Any]]:
    """For a libFuzzer binary that writes no result file."""
    text = log.read_text(errors="replace") if log.exists() else ""
    runs = re.findall(r"^#(\d+)\s", text.partition("-merge=1")[0], re.MULTILINE)
    summary.jobs[job] += int(runs[-1]) if runs else 0
    report = re.search(
        r"^SUMMARY: (\w+: (?:\d+ byte\(s\) )?([\w-]+).*?(?: in (\S+))?) *$", text, re.MULTILINE
    )
    saved = re.search(r"Test unit written to (.*)", text)
    if not report:
        return []
    signature = ":".join(filter(None, ["crash", job.rpartition("/")[2], report[2], report[3]]))
    replay = str(log.with_name(os.path.basename(saved[1]))) if saved else None
    return [
        {"signature": signature, "fingerprint": signature, "summary": report[1], "count": 1, "replay": replay}
    ]


def add_script_log(summary: Summary, job: str, log: Path) -> list[dict[str, Any]]:
    """The log is that of ci/conformance, where each module counts as a run, or that of pytest."""
    text = log.read_text(errors="replace") if log.exists() else ""
    summary.jobs[job] += len(re.findall(r" of \d+ differ$", text, re.MULTILINE))
    summary.jobs[job] += sum(map(int, re.findall(r"(\d+) passed.* in [\d.]+s", text)[-1:]))
    complaint = r"^(?:FAILED|ERROR) (?:[\w.]+ )?(\S+) ?(.*)"  # ci/conformance names the interpreter first
    return [
        {"signature": test, "fingerprint": test, "summary": f"{test} {what}", "count": 1, "replay": None}
        for test, what in re.findall(complaint, text, re.MULTILINE)
    ]


def add_job(summary: Summary, folder: Path, job: str, records: list[dict[str, Any]]) -> None:
    first = records[0]
    summary.seeds.update(record["seed"] for record in records)
    if all(record["lacks"] for record in records):
        summary.add("left_out", job, first["lacks"])
        return
    summary.jobs[job] = 0
    gaps_before = len(summary.sections["incomplete"])
    by_shard = {record["shard"]: record for record in records}
    failures, results, gaps = [], [], []
    is_search = not first["fuzzer"] and first.get("turn") is None
    for shard in range(1, first["shards"] + 1):
        record, stem = by_shard.get(shard), f"shard-{shard}"
        result, log = folder / f"{stem}.result.json", folder / f"{stem}.log"
        found = []
        if first["fuzzer"] and result.exists():
            found = add_results(summary, job, [result], folder / f"{stem}.merged.json")
        elif first["fuzzer"]:
            found = add_fuzzer_log(summary, job, log)
        elif first.get("turn") is not None:
            found = add_script_log(summary, job, log)
        elif result.exists():
            results.append(result)
        failures += found
        name = f"shard {shard}/{first['shards']}"
        if not record:
            gaps.append(f"{name} is lost")
        elif record["status"] is None:
            gaps.append(f"{name} did not finish")
        elif not found and record["status"] not in (PASSING_OR_FAILING if is_search else [0]):
            gaps.append(f"{name} ended with status {record['status']}; see {log}")
        elif is_search and not result.exists():
            gaps.append(f"{name} has no result file")
    if results:
        failures += add_results(summary, job, results, folder / "merged.json")
    if gaps:
        summary.add("incomplete", job, "; ".join(gaps))
    for failure in failures:
        summary.add_failure(job, first["expect"], failure)
    if first["expect"] == "failure" and not failures and len(summary.sections["incomplete"]) == gaps_before:
        summary.add("missed", job, f"clean after {summary.jobs[job]} runs")


def code(text: object) -> str:
    return "`" + " ".join(str(text).replace("`", "'").split()) + "`"


def to_markdown(summary: Summary) -> str:
    verdict = {0: "passed", 1: "FAILED", 125: "INCOMPLETE"}[summary.status]
    seeds = ", ".join(map(str, sorted(summary.seeds)))
    lines = [f"# Nightly: {verdict}", ""]
    lines += [f"Seed {seeds}; {len(summary.jobs)} jobs, {sum(summary.jobs.values()):,} runs."]
    for section, entries in summary.sections.items():
        lines += ["", f"## {SECTIONS[section]}", ""] if entries else []
        for entry in entries:
            lines.append(f"- **{entry['job']}**: {code(entry['text'])}")
            if "signature" in entry and section != "expected":
                replay = (
                    f"; {code(entry['replay'].replace(os.getcwd() + '/', '', 1))}" if entry["replay"] else ""
                )
                lines.append(f"  - {code(entry['fingerprint'])}, in {entry['count']} of its runs{replay}")
    return "\n".join(lines) + "\n"


def summarize(out: Path, known: Path) -> int:
    """Writes summary.md and summary.json, and returns the exit status."""
    summary = Summary(known)
    records = defaultdict(list)
    for path in sorted(out.rglob("shard-*.record.json")):
        try:
            records[path.parent].append(read_json(path))
        except ValueError as error:
            summary.add("incomplete", path.parent.relative_to(out).as_posix(), f"{path.name}: {error}")
    for folder, own in records.items():
        add_job(summary, folder, folder.relative_to(out).as_posix(), own)
    if not summary.jobs:
        summary.add("incomplete", "all", f"no job has run in {out}")
    document = {"format": 1, "status": summary.status, "seeds": sorted(summary.seeds), "runs": summary.jobs}
    out.mkdir(parents=True, exist_ok=True)
    (out / "summary.json").write_text(json.dumps({**document, **summary.sections}, indent=1) + "\n")
    (out / "summary.md").write_text(to_markdown(summary), encoding="utf-8")
    print(to_markdown(summary), end="")
    return summary.status

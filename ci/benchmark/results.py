"""The results file: JSON lines, only ever appended to. A later line replaces an earlier one of its kind.

header  format, budget, jobs, hardware
trial   program, half, contender, trial, seconds (null for a miss), runs, commit; failure; wall for gilstress
twin    program, half, contender, false_alarm (empty if there was none)
skip    program, half, contender, and why: cannot_express, or unavailable on this machine
"""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

FORMAT = 1


class BadResults(Exception):
    pass


class Results:
    """Everything is keyed by (program, contender)."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: dict[str, Any] = {}
        self.halves: dict[str, str] = {}
        self.trials: dict[tuple[str, str], dict[int, dict[str, Any]]] = defaultdict(dict)
        self.false_alarms: dict[tuple[str, str], str] = {}
        self.cannot_express: dict[tuple[str, str], str] = {}
        self.unavailable: dict[tuple[str, str], str] = {}
        text = path.read_text(errors="replace") if path.exists() else ""
        self.torn = bool(text) and not text.endswith("\n")
        for number, line in enumerate(text.splitlines(), 1):
            try:
                self.take(json.loads(line))
            except json.JSONDecodeError:
                continue  # cut short by a kill or a full disk; its trial is made again
            except (KeyError, TypeError):
                raise BadResults(f"{path}:{number} is no line of a results file") from None

    def take(self, row: dict[str, Any]) -> None:
        if not self.header:
            if row["format"] != FORMAT:
                raise BadResults(f"{self.path} has format {row['format']}, and only {FORMAT} is known")
            self.header = {name: row[name] for name in ("format", "budget", "jobs", "hardware")}
            return
        key = row["program"], row["contender"]
        self.halves[row["program"]] = row["half"]
        self.cannot_express.pop(key, None)
        self.unavailable.pop(key, None)
        if "trial" in row:
            self.trials[key][row["trial"]] = {"seconds": row["seconds"], **row}
        elif "false_alarm" in row:
            self.false_alarms[key] = row["false_alarm"]
        elif "cannot_express" in row:
            self.cannot_express[key] = row["cannot_express"]
        else:
            self.unavailable[key] = row["unavailable"]

    def add(self, **row: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a") as file:
            file.write("\n" * self.torn + json.dumps(row) + "\n")
        self.torn = False
        self.take(row)

    def begin(self, budget: float, jobs: int, hardware: str) -> None:
        """Trials that were made under other conditions cannot be compared with new ones."""
        conditions = {"budget": budget, "jobs": jobs, "hardware": hardware}
        if not self.header:
            self.add(format=FORMAT, **conditions)
        for name, value in conditions.items():
            if self.header[name] != value:
                raise BadResults(
                    f"{self.path} has {name} {self.header[name]}, not {value}; use another --out"
                )

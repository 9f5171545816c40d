"""A replay file that is kept with a test.

Only its schedule is used. The test, the interpreter, the folder and the environment are those of this pytest,
so the file serves in any checkout, and after the test is moved or renamed. The schedule of a run that has
failed in a series reaches a pytest of the test's own in the same way.
"""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any, Iterator

from .command import CannotTest
from .request import BODY_COUNT, MODULE, MOST_THREADS, Request

MAIN_THREAD = "0"  # its creation path


class Pinned:
    def __init__(self, name: str, folders: list[Path]) -> None:
        places = [folder / name for folder in folders]
        self.path = next((place for place in places if place.exists()), places[0])
        try:
            self.document = json.loads(self.path.read_bytes())
        except OSError as error:
            raise CannotTest(f"cannot read the replay file {self.path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise CannotTest(f"the replay file {self.path} is damaged: {error}") from None
        if not isinstance(self.document, dict) or self.document.get("type") != "gilstress-replay":
            raise CannotTest(f"{self.path} is not a gilstress replay file")

    def settings(self) -> dict[str, Any]:
        """The settings that the failure was found with, and that its schedule needs."""
        try:
            words = self.document["target"]["words"]
            own = words[: words.index("--")] if words[0] == MODULE else []
            given = dict(re.findall("^--(threads|snapshot-before)=(.+)$", "\n".join(own), re.MULTILINE))
            return {
                "threads": min(max(int(given.get("threads", 1)), 1), MOST_THREADS),
                "snapshot_before": given.get("snapshot-before", ""),
                "after_earlier": "--after-earlier" in own,
                "no_snapshot": self.document["target"]["snapshot"] == "none",
            }
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CannotTest(f'the replay file {self.path} is damaged: its "target" is wrong') from None

    def target_for(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        return {
            "kind": "module",
            "words": [MODULE, *request.words()],
            "threads": -1,
            "native_threads": -1,
            "snapshot": "none" if settings["no_snapshot"] else "manual",
            "preload": settings.get("preload", []),
            "environment": None,
            "order": [],
        }

    @contextlib.contextmanager
    def adapted(self, request: Request, settings: dict[str, Any], scratch: Path) -> Iterator[str]:
        """Gives a copy whose target is this request. An error about the copy names the file."""
        document = {**self.document, "target": self.target_for(request, settings)}
        if isinstance(document.get("world"), dict):
            given: dict[str, Any] = {
                name: settings[name] for name in ("real_time", "no_follow") if name in settings
            }
            if "max_stall" in settings:
                given["max_stall"] = int(settings["max_stall"] * 1e6)
            document["world"] = {**document["world"], **given}
        copy = scratch / "pinned.replay.json"
        copy.write_text(json.dumps(document))
        try:
            yield str(copy)
        except CannotTest as error:
            raise CannotTest(str(error).replace(str(copy), str(self.path))) from None


class SeenInSeries(Pinned):
    """Leaves out what the main thread was forced to do before the body, where the snapshot now is."""

    def __init__(self, name: str) -> None:
        super().__init__(name, [Path()])
        self.document["overrides"] = [
            {**each, "count": each["count"] % BODY_COUNT}
            for each in self.document["overrides"]
            if each["count"] > BODY_COUNT or each["thread"] != MAIN_THREAD
        ]
        self.document["checks"] = []

    def target_for(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        return {**self.document["target"], "words": [MODULE, *request.words()]}

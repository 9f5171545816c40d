"""A bug behind four ordered events. With --fixed, its corrected twin.

A reader sums two accounts while a writer moves money between them. The reader has three ways to do without
the writer's lock, and notices when a transfer has spoilt one. Its last resort takes a lock, but the wrong
one. So a transfer has to land inside each of the four attempts in turn, and the writer makes only four.
"""

from __future__ import annotations

import sys
import threading
import time


class Ledger:
    def __init__(self, fixed: bool) -> None:
        self.accounts = {"current": 60, "savings": 40}
        self.journal: list[int] = []
        self.version = 0  # odd during a transfer
        self.write_lock = threading.Lock()
        self.audit_lock = self.write_lock if fixed else threading.Lock()

    def transfer(self, amount: int) -> None:
        with self.write_lock:
            self.version += 1
            self.accounts["current"] -= amount
            self.accounts["savings"] += amount
            self.journal.append(amount)
            self.version += 1

    def total_in_place(self) -> int | None:
        version = self.version
        total = self.accounts.get("current", 0) + self.accounts["savings"]
        return total if version == self.version and version % 2 == 0 else None

    def total_of_copy(self) -> int | None:
        version = self.version
        copy = self.accounts.copy()
        return sum(copy.values()) if version == self.version and version % 2 == 0 else None

    def total_by_journal(self) -> int | None:
        version, entries = self.version, self.journal[:]
        total = sum(self.accounts.values())
        return total if entries == self.journal and version == self.version and version % 2 == 0 else None

    def total_under_lock(self) -> int:
        with self.audit_lock:
            return self.accounts.get("current", 0) + self.accounts["savings"]

    def total(self) -> int:
        return (
            self.total_in_place()
            or self.total_of_copy()
            or self.total_by_journal()
            or self.total_under_lock()
        )


def write(ledger: Ledger, opened: threading.Event) -> None:
    opened.wait()
    for amount in 1, 2, 3, 4:
        ledger.transfer(amount)
        time.sleep(0)


def main() -> None:
    ledger, opened = Ledger("--fixed" in sys.argv), threading.Event()
    writer = threading.Thread(target=write, args=(ledger, opened), name="writer")
    writer.start()
    opened.set()
    total = ledger.total()
    writer.join()
    assert total == 100, f"the accounts add up to {total}"


main()

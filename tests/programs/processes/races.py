"""Races between two processes. Arguments: the race, the start method, and `fixed` for its corrected twin."""

import contextlib
import fcntl
import multiprocessing
import os
import sqlite3
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

FIXED = "fixed" in sys.argv


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        yield


def guard(path: Path) -> Any:
    return locked(path) if FIXED else contextlib.nullcontext()


def remove_twice(path: Path, _: Any) -> None:
    with guard(path):
        if path.exists():
            path.unlink()


def lost_update(path: Path, _: Any) -> None:
    with guard(path):
        path.write_text(str(int(path.read_text() or 0) + 1))


def removed_lock(path: Path, _: Any) -> None:
    """A lock file that is removed after use lets two processes lock two different files of one name."""
    for _ in range(2):
        with open(f"{path}.lock", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            path.write_text(str(int(path.read_text() or 0) + 1))
        if not FIXED:
            with contextlib.suppress(FileNotFoundError):
                os.remove(f"{path}.lock")


def create_table(path: Path, _: Any) -> None:
    with contextlib.closing(sqlite3.connect(f"{path}.db", isolation_level=None)) as database:
        if FIXED:
            database.execute("begin immediate")
        if not database.execute("select name from sqlite_master").fetchall():
            database.execute("create table jobs (name)")
        database.commit()


def stale_row(path: Path, _: Any) -> None:
    with contextlib.closing(sqlite3.connect(f"{path}.db", isolation_level=None)) as database:
        if FIXED:
            database.execute("begin immediate")
        (count,) = database.execute("select count from totals").fetchall()[0]
        database.execute("update totals set count = ?", (count + 1,))
        database.commit()


def total(path: Path) -> int:
    with contextlib.closing(sqlite3.connect(f"{path}.db", isolation_level=None)) as database:
        database.execute("pragma journal_mode = wal")
        database.execute("create table if not exists totals as select 0 as count")
        return int(database.execute("select count from totals").fetchall()[0][0])


def shared_value(_: Path, value: Any) -> None:
    with value.get_lock() if FIXED else contextlib.nullcontext():
        value.value += 1


def shared_buffer(_: Path, value: Any) -> None:
    """The interpreter has no tick between this read and this write."""
    view = memoryview(value.get_obj()).cast("B")
    with value.get_lock() if FIXED else contextlib.nullcontext():
        view[0] += 1


def raw_value(_: Path, value: Any) -> None:
    raw = value.get_obj()
    with value.get_lock() if FIXED else contextlib.nullcontext():
        raw.value += 1


def main() -> None:
    work, context = globals()[sys.argv[1]], multiprocessing.get_context(sys.argv[2])
    value = context.Value("i", 0) if work in (shared_value, shared_buffer, raw_value) else None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state")
        path.write_text("0")
        assert work is not stale_row or total(path) == 0
        workers = [context.Process(target=work, args=(path, value)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        assert [worker.exitcode for worker in workers] == [0, 0]
        assert work is not lost_update or path.read_text() == "2"
        assert work is not removed_lock or path.read_text() == "4"
        assert work is not stale_row or total(path) == 2
        assert value is None or value.value == 2


if __name__ == "__main__":
    main()

"""Two workers write small batches through a native spool object."""

from concurrent.futures import ThreadPoolExecutor

import spool


def export(batch):
    rows = [{"batch": batch, "cells": [i, i + 1]} for i in range(10)]
    out = spool.Spool()
    out.label = "batch-%d" % batch
    out.put(repr(rows))
    return rows


def main():
    with ThreadPoolExecutor(2) as pool:
        assert sum(len(rows) for rows in pool.map(export, range(20))) == 200


if __name__ == "__main__":
    main()

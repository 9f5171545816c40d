"""A profiler samples all stacks while short jobs come and go. A job closes its file when it dies."""

import collections
import os
import sys
import threading


class Job:
    def __init__(self):
        self.log = open(os.devnull, "w")
        self.steps = [self.report]  # cycle

    def report(self):
        self.log.write("done\n")

    def __del__(self):
        self.log.close()


def run_job():
    for step in Job().steps:
        step()


def sample(counts):
    for frame in sys._current_frames().values():
        counts[frame.f_code.co_name] += 1


def dispatch():
    for _ in range(5):
        job = threading.Thread(target=run_job)
        job.start()
        job.join()


def main():
    counts = collections.Counter()
    dispatcher = threading.Thread(target=dispatch)
    dispatcher.start()
    for _ in range(10):
        sample(counts)
    dispatcher.join()
    assert counts["sample"] == 10


if __name__ == "__main__":
    main()

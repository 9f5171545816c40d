"""A small pool parses source files; each job object closes its file when it is finalized."""

import ast
from concurrent.futures import ThreadPoolExecutor


class Job:
    def __init__(self, path):
        self.file = open(path)
        self.steps = [self.parse]  # bound method: only the cycle collector frees a Job

    def parse(self):
        return ast.parse(self.file.read())

    def __del__(self):
        self.file.close()


def check(path):
    return [len(step().body) for step in Job(path).steps]


def main():
    with ThreadPoolExecutor(2) as pool:
        sizes = list(pool.map(check, [__file__] * 6))
    assert all(size == sizes[0] for size in sizes)


if __name__ == "__main__":
    main()

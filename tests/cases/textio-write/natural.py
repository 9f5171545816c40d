"""Workers append whole lines to one shared text file; every line must arrive intact."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

WORKERS, LINES = 3, 60


def emit(out, worker):
    lines = ["%d:%03d:%s\n" % (worker, i, "x" * 120) for i in range(LINES)]
    for line in lines:
        out.write(line)
    return lines


def main():
    with tempfile.NamedTemporaryFile() as target:
        with open(target.name, "w") as out, ThreadPoolExecutor(WORKERS) as pool:
            jobs = [pool.submit(emit, out, w) for w in range(WORKERS)]
            expected = [line.encode() for job in jobs for line in job.result()]
        assert sorted(target.readlines()) == sorted(expected), "log lines lost or damaged"


if __name__ == "__main__":
    main()

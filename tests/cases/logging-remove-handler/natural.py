"""A worker checks 10,000 rows and logs the one that is bad, while start-up ends and drops its handler."""

import logging
import logging.handlers
import threading

ROWS = ["%d,%d" % (n, n * n) for n in range(10000)]
ROWS[6173] = "6173,"


def open_log():
    log = logging.Logger("import")
    startup, audit = logging.handlers.BufferingHandler(100), logging.handlers.BufferingHandler(100)
    log.addHandler(startup)
    log.addHandler(audit)
    return log, startup, audit


def is_valid(row):
    return all(field.isdigit() for field in row.split(","))


def check_rows(log):
    for row in ROWS:
        if not is_valid(row):
            log.error("bad row: %s", row)


def main():
    log, startup, audit = open_log()
    worker = threading.Thread(target=check_rows, args=(log,))
    worker.start()
    log.removeHandler(startup)
    worker.join()
    assert len(audit.buffer) == 1, "the audit log missed a record"


if __name__ == "__main__":
    main()

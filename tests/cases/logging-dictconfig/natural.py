"""A worker logs to a remote handler, whose client has a logger too, while the configuration is reloaded."""

import logging
import logging.config
import threading

log = logging.getLogger("app")


class Client:
    def __init__(self):
        self.log = logging.getLogger("client")
        self.sent = []


class RemoteHandler(logging.Handler):
    def __init__(self):
        super().__init__()
        self.client = None

    def emit(self, record):
        if self.client is None:
            self.client = Client()
        self.client.sent.append(self.format(record))


def configure(level):
    logging.config.dictConfig(
        {
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"remote": {"()": RemoteHandler}},
            "loggers": {"app": {"level": level, "handlers": ["remote"], "propagate": False}},
        }
    )


def work():
    for job in range(5):
        log.info("job %d is done", job)


def main():
    configure("INFO")
    worker = threading.Thread(target=work)
    worker.start()
    configure("DEBUG")
    worker.join()


if __name__ == "__main__":
    main()

"""Every worker, and the main thread, deposits once. A passing check leaves what it saw in checked.json."""

import json
import threading
from pathlib import Path

lock = threading.Lock()
account = {}
workers = set()


def deposit(atomic):
    with lock:
        seen = account["balance"]
        if atomic:
            account["balance"] = seen + 1
            return
    with lock:
        account["balance"] = seen + 1


def setup(scenario):
    account["balance"] = 0


def run(scenario, worker):
    workers.add(worker)
    deposit(scenario.params["atomic"])


def main(scenario):
    deposit(scenario.params["atomic"])


def check(scenario):
    assert account["balance"] == scenario.threads + scenario.native_threads + 1, "lost a deposit"
    seen = {
        "variant": scenario.variant,
        "threads": scenario.threads,
        "native_threads": scenario.native_threads,
        "workers": len(workers),
    }
    Path(__file__).with_name("checked.json").write_text(json.dumps(seen))

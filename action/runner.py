"""What we tell GitHub's runner. It takes orders from any line of output, so all output passes here."""

from __future__ import annotations

import os
import secrets
import signal
import subprocess

CANNOT_START = 127
# A program that writes to these files would do so in each of thousands of runs.
RUNNERS_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def say(line: str) -> None:
    os.write(1, f"{line}\n".encode(errors="replace"))


def escaped(text: object, special: str) -> str:
    return "".join(f"%{ord(letter):02X}" if letter in special else letter for letter in str(text))


def error(message: str, **properties: object) -> None:
    """An annotation. With the properties `file` and `line`, it stands beside that line."""
    listed = ",".join(f"{name}=" + escaped(value, "%\r\n:,") for name, value in properties.items())
    say(f"::error {listed}::" + escaped(message, "%\r\n"))


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text)


def set_outputs(**values: object) -> None:
    append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in values.items()))


def add_summary(text: str) -> None:
    append("GITHUB_STEP_SUMMARY", text)


def run(command: list[str]) -> int:
    """Runs a program whose output is only text to the runner. Returns its status as a shell would."""
    environment = {name: value for name, value in os.environ.items() if name not in RUNNERS_FILES}
    token = secrets.token_hex(16)
    say(f"::stop-commands::{token}")
    try:
        # The runner reads the two streams apart, so on standard error a line could overtake our token.
        child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=1)
        # A job that is cancelled gets one of these, and the search then writes its results so far.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: child.send_signal(signal.SIGINT))
        status = child.wait()
    except OSError as problem:
        say(f"{command[0]}: {problem.strerror}")
        status = CANNOT_START
    finally:
        say(f"\n::{token}::")
    return status if status >= 0 else 128 - status

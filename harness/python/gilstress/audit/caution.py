"""The names that keep a callable or a parameter from being given made-up arguments."""

from __future__ import annotations

import re

# A callable is passed over if a word of its name begins with one of these...
RISKY_STEMS = tuple(
    """connect disconnect reconnect listen socket server client download upload request resolve http
    kill terminate signal abort shutdown reboot spawn fork exec popen launch subprocess daemon
    delete remove unlink erase destroy purge truncate rename install uninstall chmod chown chdir chroot
    unmount umount""".split()
)
# ... or is one of these, or if its name holds one of the third list anywhere.
RISKY_WORDS = set(
    """rm rmdir rmtree del drop wipe move free close release exit quit system shell run call main
    test tests serve bind send dial ping fetch mount process sleep input breakpoint""".split()
)
RISKY_PARTS = ("connect", "kill", "spawn", "delete", "remove", "unlink")
# No value is made up for a parameter with one of these words in its name.
RISKY_PARAMETERS = set(
    """host hostname addr address ip url uri port server endpoint dsn pid pgid tid process cmd command
    program argv fd fileno ptr pointer handle""".split()
)
# On an instance that we have made, these are about its own contents.
CONTAINER_METHODS = frozenset({"close", "release", "remove", "move_to_end", "delete"})


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_risky(name: str) -> bool:
    return any(part in name.lower() for part in RISKY_PARTS) or any(
        word in RISKY_WORDS or word.startswith(RISKY_STEMS) for word in words_of(name)
    )


def is_risky_parameter(name: str) -> bool:
    return not RISKY_PARAMETERS.isdisjoint(words_of(name))

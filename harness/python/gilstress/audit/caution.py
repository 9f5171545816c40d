"""What keeps calls with made-up arguments harmless. It guards against accidents, not against hostile code."""

from __future__ import annotations

import ctypes
import os
import re
import resource
import struct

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

SPARE_MEMORY = 2 << 30  # bytes of address space that calls may add, so that a huge size fails at once
# For each machine: its number in the kernel's audit interface, and the system calls that reach outside.
FORBIDDEN_CALLS = {
    "x86_64": (
        0xC000003E,
        {
            "socket": 41,
            "connect": 42,
            "bind": 49,
            "execve": 59,
            "execveat": 322,
            "kill": 62,
            "rt_sigqueueinfo": 129,
            "pidfd_open": 434,
            "ptrace": 101,
            "setpriority": 141,
            "rename": 82,
            "renameat": 264,
            "renameat2": 316,
            "rmdir": 84,
            "unlink": 87,
            "unlinkat": 263,
        },
    )
}
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, KILL_PROCESS = 0x7FFF0000, 0x80000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_risky(name: str) -> bool:
    return any(part in name.lower() for part in RISKY_PARTS) or any(
        word in RISKY_WORDS or word.startswith(RISKY_STEMS) for word in words_of(name)
    )


def is_risky_parameter(name: str) -> bool:
    return not RISKY_PARAMETERS.isdisjoint(words_of(name))


def forbid_system_calls() -> None:
    """Where the kernel has no seccomp, the names and the values are the only guards."""
    architecture, calls = FORBIDDEN_CALLS[os.uname().machine]
    program = [(LOAD_WORD, 0, 0, 4), (JUMP_IF_EQUAL, 0, len(calls) + 2, architecture), (LOAD_WORD, 0, 0, 0)]
    program += [(JUMP_IF_EQUAL, len(calls) - n, 0, call) for n, call in enumerate(calls.values())]
    program += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, KILL_PROCESS)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    prctl(PR_SET_SECCOMP, word(SECCOMP_MODE_FILTER), struct.pack("HP", len(program), ctypes.addressof(code)))


def confine() -> None:
    """From here on, the process dies if it opens a socket, signals, starts a program or deletes a file."""
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + SPARE_MEMORY
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
    os.environ["HOME"] = os.getcwd()
    forbid_system_calls()

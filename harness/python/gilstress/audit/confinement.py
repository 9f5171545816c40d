"""Keeps the audited code from reaching outside. It guards against accidents, not against hostile code."""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import struct

# harness/audit/audit.c sets it, to the folder in which all that an audit writes lies.
FOLDER_VARIABLE = "GILSTRESS_AUDIT_FOLDER"
SPARE_MEMORY = 2 << 30  # bytes of address space that calls may add, so that a huge size fails at once

REACHING_OUT = "socket connect bind kill rt_sigqueueinfo pidfd_open ptrace setpriority".split()
STARTING = ["execve", "execveat"]
DELETING = "rename renameat renameat2 rmdir unlink unlinkat".split()
# libseccomp's actions.
ALLOW, KILL_PROCESS, REFUSE = 0x7FFF0000, 0x80000000, 0x00050000 | errno.EPERM

# Landlock has no library. Its calls have the same numbers on all machines.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PATH_BENEATH, ASK_FOR_VERSION, PR_SET_NO_NEW_PRIVS = 1, 1, 38
# For each version, the rights that it adds to write, make, remove, move or truncate files.
WRITING = {1: 0x1FF2, 2: 1 << 13, 3: 1 << 14}

libc = ctypes.CDLL(None)


def load_seccomp() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return None


def landlock_version() -> int:
    return max(0, int(libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), ASK_FOR_VERSION)))


def what_is_missing() -> str:
    """A sentence for the user, or nothing."""
    if not load_seccomp():
        return "libseccomp is not installed, so calls could reach the network and other processes."
    return "" if landlock_version() else "This kernel has no Landlock, so calls could write to any file."


def forbid(calls: list[str], action: int) -> None:
    seccomp = load_seccomp()
    if not seccomp:
        return
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(ALLOW)))
    for call in calls:
        seccomp.seccomp_rule_add(
            rules, ctypes.c_uint32(action), seccomp.seccomp_syscall_resolve_name(call.encode()), 0
        )
    seccomp.seccomp_load(rules)
    seccomp.seccomp_release(rules)


def write_only_in(folders: list[str]) -> None:
    rights = sum(added for version, added in WRITING.items() if version <= landlock_version())
    if not rights:
        return
    ruleset = libc.syscall(CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0)
    for folder in filter(os.path.isdir, folders):
        descriptor = os.open(folder, os.O_PATH)
        libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    libc.syscall(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def confine_run(folder: str, may_start_programs: bool) -> None:
    """From here on, a call that would reach outside fails. To end the run would look like a crash."""
    write_only_in([folder, os.environ["TMPDIR"], "/dev", "/proc"])
    forbid(REACHING_OUT + STARTING * (not may_start_programs), REFUSE)


def confine_probe(folder: str) -> None:
    """From here on, the process dies if it opens a socket, signals, starts a program or deletes a file."""
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + SPARE_MEMORY
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
    os.environ["HOME"] = os.getcwd()
    write_only_in([folder, os.environ["TMPDIR"], "/dev"])
    forbid(REACHING_OUT + STARTING + DELETING, KILL_PROCESS)

"""Getting Debian's packages, with stand-ins for the commands that would change the system."""

import os
import subprocess

from .settings import CHECKOUT

STAND_INS = {
    "id": "echo 0",
    "dpkg-query": "exit 1",
    # Like the real one, it fails while another is under way.
    "apt-get": 'mkdir busy || exit 100\nsleep 0.1\necho "$*" >> calls\nrmdir busy',
}


def test_installations_take_turns(write, tmp_path):
    for name, body in STAND_INS.items():
        write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.defpath}"}
    packages = ["first", "second", "third"]
    commands = [
        subprocess.Popen([CHECKOUT / "harness/install-packages", "--install", name], cwd=tmp_path, env=env)
        for name in packages
    ]
    assert [command.wait() for command in commands] == [0, 0, 0]
    calls = (tmp_path / "calls").read_text().splitlines()
    assert sorted(call.split()[-1] for call in calls if " install " in call) == packages

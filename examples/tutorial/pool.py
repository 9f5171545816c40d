"""One connection for each host, opened on first use."""

from __future__ import annotations


class Connection:
    def __init__(self, host: str) -> None:
        self.host = host


class Pool:
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}

    def connection_to(self, host: str) -> Connection:
        if host not in self.connections:
            self.connections[host] = Connection(host)
        return self.connections[host]

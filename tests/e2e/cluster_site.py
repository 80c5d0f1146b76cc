"""NATS with several daemons."""

from __future__ import annotations

from pathlib import Path

from harness import Connection, Daemon, Json
from nats_servers import Nats

TASKS = ["hold", "fail", "echo", "sleep", "exec", "stream", "raw"]


class Site:
    """NATS and any number of daemons, all ended with the test."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.nats = Nats(folder, 1)
        self.daemons: dict[str, Daemon] = {}

    def add(
        self, name: str, tasks: list[str], settings: Json = None, **cluster: Json
    ) -> Connection:
        (self.folder / name).mkdir()
        daemon = self.daemons[name] = Daemon(self.folder / name)
        daemon.install("probes")
        return daemon.start(
            {
                **(settings or {}),
                "cluster": {
                    "url": self.nats.url,
                    "tasks": tasks,
                    "host": name,
                    "ack_wait": "3s",
                    **cluster,
                },
            }
        )


def status(client: Connection) -> Json:
    return client.call("stats")["cluster"]


def ended(client: Connection, request_id: str) -> Json:
    client.call("wait", request_id=request_id)
    return client.call("get", request_id=request_id)

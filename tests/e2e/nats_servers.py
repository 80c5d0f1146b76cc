"""Real nats-server processes on loopback."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

from harness import DEADLINE, Json, until


def free_ports(count: int) -> list[int]:
    """From below the range that the kernel gives out, so no connection takes one meanwhile."""
    ports: list[int] = []
    for port in range(10000 + os.getpid() * 16 % 20000, 32000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.append(port)
        if len(ports) == count:
            break
    return ports


class Nats:
    def __init__(self, folder: Path, count: int, *flags: str | Path) -> None:
        self.folder = folder
        self.flags = flags
        ports = free_ports(3 * count)
        self.ports, self.routes, self.monitors = ports[0::3], ports[1::3], ports[2::3]
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        self.processes: dict[int, subprocess.Popen[bytes]] = {}

    def store(self, node: int) -> Path:
        return self.folder / f"nats{node}"

    def start(self) -> None:
        """Starts the nodes that are not running."""
        for node, port in enumerate(self.ports):
            if node in self.processes:
                continue
            command = [
                "/usr/sbin/nats-server",
                "-a",
                "127.0.0.1",
                "-p",
                str(port),
                "-js",
                "-sd",
                self.store(node),
                "-n",
                str(node),
                "-m",
                str(self.monitors[node]),
            ]
            if len(self.ports) > 1:
                routes = [f"nats://127.0.0.1:{route}" for route in self.routes]
                command += [
                    "--cluster_name",
                    "test",
                    "--cluster",
                    routes[node],
                    "--routes",
                    ",".join(routes),
                ]
            self.processes[node] = subprocess.Popen(
                [*command, *self.flags], stderr=subprocess.DEVNULL
            )

    def kill(self, *nodes: int) -> None:
        """With no nodes named, all of them."""
        for node in nodes or list(self.processes):
            process = self.processes.pop(node)
            process.kill()
            process.wait()

    def monitor(self, page: str) -> Json:
        url = f"http://127.0.0.1:{self.monitors[min(self.processes)]}/{page}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open(url, timeout=DEADLINE))

    def stream(self, name: str) -> Json:
        accounts = self.monitor("jsz?streams=true&config=true").get("account_details", [])
        streams = [stream for account in accounts for stream in account.get("stream_detail", [])]
        return next((stream for stream in streams if stream["name"] == name), None)

    def leader(self) -> int:
        """Of the stream of jobs."""
        return int(until(lambda: (self.stream("jobmill") or {}).get("cluster", {}).get("leader")))

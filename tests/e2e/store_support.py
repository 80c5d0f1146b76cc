"""What the tests of backups and of lost work share."""

import subprocess
from pathlib import Path
from typing import Any

from harness import DEADLINE, Connection, Daemon


def store_jobs(client: Connection, count: int, size: int = 100) -> None:
    """Adds jobs that go on waiting, each in a commit of its own."""
    for _ in range(count):
        client.submit("echo", "x" * size, delay=36000)


def waiting(client: Connection) -> int:
    return int(client.call("stats")["waiting"])


def jobmilld(daemon: Daemon, *options: str | Path, **run: Any) -> subprocess.CompletedProcess[str]:
    """Runs the daemon's program where it is expected to exit by itself."""
    return subprocess.run([*daemon.command(), *options], capture_output=True, text=True,
                          timeout=DEADLINE, **run)


def back_up(daemon: Daemon) -> Path:
    done = daemon.cli("backup", daemon.folder / "backup")
    assert done.returncode == 0, done.stderr
    return daemon.folder / "backup"


def contents(folder: Path) -> dict[str, bytes | None]:
    """Everything in the folder, with None for a folder within it."""
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
            for path in folder.rglob("*")}


def set_aside(daemon: Daemon) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in daemon.state.glob("set-aside-*/*")}

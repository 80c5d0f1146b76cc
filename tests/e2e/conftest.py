from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster_site import Site
from harness import BUILD, Connection, Daemon
from web_support import Web

# Plugin files that others can write are refused.
os.umask(0o022)


def keep_ignored_signals_from_children() -> None:
    """Under nohup or in the background some are ignored, which programs would inherit."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN and os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # out of reach of the terminal's hang-up
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


keep_ignored_signals_from_children()


def pytest_runtest_setup(item: pytest.Item) -> None:
    sanitized = "JOBMILL_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
    if sanitized and item.get_closest_marker("unsanitized"):
        pytest.skip("not with a sanitizer")


@pytest.fixture
def folder() -> Iterator[Path]:
    """Unlike tmp_path, short enough for a socket's name and open to a second user."""
    with tempfile.TemporaryDirectory(prefix="jobmill-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def daemon(folder: Path) -> Iterator[Daemon]:
    """A daemon that the test starts itself."""
    instance = Daemon(folder)
    yield instance
    instance.close()


@pytest.fixture
def client(daemon: Daemon) -> Connection:
    """A connection to a running daemon with default settings and the test tasks."""
    daemon.install("probes")
    return daemon.start()


@pytest.fixture
def idle_web(daemon: Daemon, client: Connection) -> Iterator[Web]:
    """A jobmill-web that the test starts itself."""
    instance = Web(daemon)
    yield instance
    instance.close()


@pytest.fixture
def web(idle_web: Web) -> Web:
    return idle_web.start()


@pytest.fixture
def small_disk(daemon: Daemon) -> Iterator[Path]:
    """A volume of 48 MiB, which holds the daemon's state folder."""
    disk = daemon.folder / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "none", disk]).returncode != 0:
        pytest.skip("mounting a small file system needs root")
    daemon.state = disk / "state"
    yield disk
    try:
        daemon.close()  # first, or a job that is just ending finds its store gone
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def site(folder: Path) -> Iterator[Site]:
    instance = Site(folder)
    yield instance
    with ExitStack() as endings:  # one that fails must not leave the others running
        endings.callback(instance.nats.kill)
        for daemon in reversed(instance.daemons.values()):
            endings.callback(daemon.close)

"""What the tests of the jobmill command share."""

import json
import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import BUILD, DEADLINE, Daemon, Json

JOBMILL = BUILD / "bin/jobmill"
CLOSED_GATE = "gate=/no/such/gate"


def output_of(daemon: Daemon, *arguments: str | bytes | Path, **run: Any) -> str:
    """The stdout of a command that must succeed."""
    done = daemon.cli(*arguments, **run)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().removesuffix("\n")


def json_lines(text: str | bytes) -> list[Json]:
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def started(daemon: Daemon, *arguments: str, **popen: Any) -> Iterator[Any]:
    """A running command with unbuffered pipes, ended on leaving."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"env": daemon.environment, **streams, **popen}
    with subprocess.Popen([JOBMILL, *arguments], bufsize=0, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, process: Any, master: int) -> None:
        self.process = process
        self.master = master
        self.shown = b""

    def expect(self, text: str) -> None:
        while text.encode() not in self.shown:
            assert select.select([self.master], [], [], DEADLINE)[0], self.shown
            self.shown += os.read(self.master, 65536)


@contextmanager
def on_terminal(daemon: Daemon, *arguments: str, **variables: str) -> Iterator[Terminal]:
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    environment = {**daemon.environment, "TERM": "xterm", "NO_COLOR": "", **variables}
    try:
        with started(daemon, *arguments, stdin=slave, stdout=slave, stderr=slave,
                     env=environment) as process:
            yield Terminal(process, master)
    finally:
        os.close(master)
        os.close(slave)

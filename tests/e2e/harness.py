"""Starts real daemons and talks to them over their sockets."""

from __future__ import annotations

import grp
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JOBMILL_BUILD", ROOT / "build")).resolve()
STORE_PAGE = 4096  # of a new store
DEADLINE = float(os.environ.get("JOBMILL_TEST_DEADLINE", 60))

Json = Any
T = TypeVar("T")


def until(condition: Callable[[], T], timeout: float = DEADLINE) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class DaemonDied(Exception):
    pass


class Refused(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code = error["code"]
        self.data = error.get("data", {})
        self.reason = self.data.get("reason")


class Connection:
    """A JSON-RPC connection that keeps what arrives while it waits for one reply."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(DEADLINE)
        self.lines = self.socket.makefile("rb")
        self.last_id = 0
        self.replies: dict[int, Json] = {}
        self.notifications: list[Json] = []

    def close(self) -> None:
        self.lines.close()
        self.socket.close()

    def line(self, method: str, **params: Json) -> bytes:
        self.last_id += 1
        call = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        return json.dumps(call).encode() + b"\n"

    def send(self, method: str, **params: Json) -> int:
        self.socket.sendall(self.line(method, **params))
        return self.last_id

    def send_many(self, count: int, method: str, **params: Json) -> range:
        self.socket.sendall(b"".join(self.line(method, **params) for _ in range(count)))
        return range(self.last_id - count + 1, self.last_id + 1)

    def receive(self) -> Json:
        line = self.lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the daemon closed the connection")
        return json.loads(line)

    def exchange(self, line: bytes) -> Json:
        self.socket.sendall(line + b"\n")
        return self.receive()

    def _keep_next(self) -> None:
        message = self.receive()
        if "method" in message:
            self.notifications.append(message)
        else:
            assert message["id"] not in self.replies, "a call was answered twice"
            self.replies[message["id"]] = message

    def reply(self, call: int) -> Json:
        while call not in self.replies:
            self._keep_next()
        return self.replies[call]

    def result(self, call: int) -> Json:
        reply = self.reply(call)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def notification(self) -> Json:
        while not self.notifications:
            self._keep_next()
        return self.notifications.pop(0)

    def call(self, method: str, **params: Json) -> Json:
        return self.result(self.send(method, **params))

    def run(self, task: str, args: Json = None, **options: Json) -> Json:
        return self.call("run", task=task, args={} if args is None else args, **options)

    def submit(self, task: str, args: Json = None, **options: Json) -> str:
        reply = self.call("submit", task=task, args={} if args is None else args, **options)
        return str(reply["request_id"])

    def until_state(self, request_id: str, state: str) -> None:
        until(lambda: bool(self.call("get", request_id=request_id)["state"] == state))

    def task_stats(self, task: str) -> Json:
        return next(entry for entry in self.call("stats")["tasks"] if entry["name"] == task)

    def runner_pid(self, task: str) -> int:
        return int(next(t["pid"] or 0 for t in self.call("tasks")["tasks"] if t["name"] == task))


def is_gone(client: Connection, request_id: str) -> bool:
    reply = client.reply(client.send("get", request_id=request_id))
    return "error" in reply and reply["error"]["data"]["reason"] == "unknown_job"


def fill(disk: Path) -> None:
    """Takes all the room that is left there, with a file named ballast."""
    with open(disk / "ballast", "wb", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(b"x" * 4096)


class Daemon:
    """A daemon with the shipped plugins, and a private folder for its files and more plugins."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.build = BUILD
        self.wrapper: list[str] = []  # a command that runs the daemon's
        self.socket = folder / "jobmill.sock"
        self.config = folder / "jobmill.yaml"
        self.state = folder / "state"
        self.plugins = folder / "plugins"
        self.log_path = folder / "log"
        self.plugins.mkdir(mode=0o755)
        self.configure({})
        self.process: subprocess.Popen[bytes] | None = None
        self.connections: list[Connection] = []
        self.environment = {**os.environ, "JOBMILL_SOCKET": str(self.socket),
                            "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}

    def configure(self, settings: Json) -> None:
        """Takes YAML text, or any value that JSON can write."""
        self.config.write_text(settings if isinstance(settings, str) else json.dumps(settings))

    def install(self, plugin: str, name: str = "") -> Path:
        """Copies in a plugin from tests/plugins or plugins/examples."""
        source = next(BUILD.glob(f"*-plugins/{plugin}.so"))
        return Path(shutil.copy(source, self.plugins / f"{name or plugin}.so"))

    def command(self) -> list[str]:
        return [str(part) for part in (
            *self.wrapper, self.build / "bin/jobmilld", "--config", self.config,
            "--socket", self.socket, "--state-dir", self.state,
            "--plugin-dir", self.build / "plugins", "--plugin-dir", self.plugins)]

    def start(self, settings: Json = None, **popen: Any) -> Connection:
        if settings is not None:
            self.configure(settings)
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command(), stdin=subprocess.DEVNULL, stderr=log,
                                            **popen)
        connection = until(self.try_connect)
        assert connection
        connection.call("tasks")
        return connection

    def try_connect(self) -> Connection | None:
        if not self.process or self.process.poll() is not None:
            raise DaemonDied(self.log())
        try:
            return self.connect()
        except (FileNotFoundError, ConnectionRefusedError):
            return None

    def connect(self) -> Connection:
        self.connections.append(Connection(self.socket))
        return self.connections[-1]

    def connect_as(self, user: str, *groups: str) -> Connection:
        """The kernel notes the credentials that are in effect at connect(). Needs root."""
        entry, own_groups = pwd.getpwnam(user), os.getgroups()
        try:
            os.setgroups([grp.getgrnam(group).gr_gid for group in groups])
            os.setegid(entry.pw_gid)
            os.seteuid(entry.pw_uid)
            return self.connect()
        finally:
            os.seteuid(0)
            os.setegid(0)
            os.setgroups(own_groups)

    def with_fake_clock(self, time_spec: str) -> dict[str, str]:
        """An environment in which set_clock() steps the wall clock, through libfaketime."""
        self.set_clock(time_spec)
        return {**os.environ, "TZ": "UTC", "FAKETIME_NO_CACHE": "1", "DONT_FAKE_MONOTONIC": "1",
                "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
                "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")))}

    def set_clock(self, time_spec: str) -> None:
        (self.folder / "clock.new").write_text(time_spec)
        (self.folder / "clock.new").rename(self.folder / "clock")

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        assert self.process
        self.process.send_signal(how)
        return self.process.wait(DEADLINE)

    def log(self) -> str:
        return self.log_path.read_text()

    def cli(self, *arguments: str | bytes | Path, **run: Any) -> subprocess.CompletedProcess[bytes]:
        if "stdin" not in run:
            run.setdefault("input", b"")
        run.setdefault("env", self.environment)
        return subprocess.run([BUILD / "bin/jobmill", *arguments], capture_output=True,
                              timeout=DEADLINE, **run)

    def close(self) -> None:
        """Stops the daemon, which must still have been healthy unless the test stopped it."""
        for connection in self.connections:
            connection.close()
        if self.process and self.process.returncode is None:
            try:
                assert self.stop() == 0, self.log()
            finally:
                self.process.kill()
        if self.log_path.exists():
            log = self.log()
            assert "Sanitizer" not in log and "runtime error:" not in log, log

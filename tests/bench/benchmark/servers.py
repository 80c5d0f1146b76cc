"""Starts Jobmill and its peers afresh for each run, on local sockets only, and loads them."""

import json
import multiprocessing
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, DEADLINE, Connection, Daemon, Json, alive, until

from .session import Sample

LOOPBACK = "127.0.0.1"
SCRATCH = "/var/tmp"  # not /tmp, where a sync may never reach a disk
QUEUE_BYTES = 1 << 30  # the default of queue.max_bytes


@dataclass
class Server:
    system: str  # as the load driver names it
    address: str
    pid: int

    def family(self) -> list[int]:
        """The server and its children, which for Jobmill are the runners."""
        found = subprocess.run(["pgrep", "-P", str(self.pid)], stdout=subprocess.PIPE)
        return [self.pid, *map(int, found.stdout.split())]

    def cpu_seconds(self) -> float:
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.family())  # a process's clock

    def proportional_bytes(self) -> int:
        return 1024 * sum(field(Path(f"/proc/{pid}/smaps_rollup"), "Pss") for pid in self.family())

    def connect(self) -> socket.socket:
        if not self.address.startswith("/"):
            return socket.create_connection((LOOPBACK, int(self.address)), DEADLINE)
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(DEADLINE)
        client.connect(self.address)
        return client

    def accepts(self) -> bool:
        try:
            self.connect().close()
        except (ConnectionRefusedError, FileNotFoundError):
            return False
        return True


@dataclass
class Jobmill(Server):
    daemon: Daemon
    control: Connection

    def count(self, state: str) -> int:
        return int(self.control.call("stats")[state])

    def start(self, settings: Json = None) -> None:
        """Starts it again after a stop, and returns at its first answer."""
        self.control = self.daemon.start(settings)
        self.pid = self.daemon.pid

    def resident_bytes(self) -> int:
        return 1024 * field(Path(f"/proc/{self.pid}/status"), "VmRSS")

    def peak_bytes(self) -> int:
        return 1024 * field(Path(f"/proc/{self.pid}/status"), "VmHWM")

    def disk_bytes(self) -> int:
        return sum(512 * path.stat().st_blocks for path in self.daemon.state.rglob("*"))

    def endure(self, seconds: float, is_done: Callable[[], bool] = lambda: False) -> bool:
        """Lets a load go on until it is done or the time is up, and says whether it is done."""
        end = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() > end:
                return False
            assert alive(self.pid), self.daemon.log()[-2000:]
            if self.resident_bytes() > 4 * QUEUE_BYTES:  # before it takes the machine down
                self.daemon.stop(signal.SIGKILL)
                raise MemoryError("the daemon grew to four times queue.max_bytes")
            time.sleep(0.1)
        return True


Starter = Callable[[], AbstractContextManager[Server]]


def field(path: Path, name: str) -> int:
    """A number from a file of /proc that has `name: number` lines."""
    lines = path.read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="jobmill-bench-", dir=SCRATCH) as folder:
        yield Path(folder)


def require_disk(size: int) -> None:
    free = shutil.disk_usage(SCRATCH).free
    assert free > size, f"this needs {size / 1e9:.1f} GB in {SCRATCH}, which has {free / 1e9:.1f}"


def free_port() -> str:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return str(listener.getsockname()[1])


@contextmanager
def background(*command: str | Path) -> Iterator[int]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


@contextmanager
def forked(function: Callable[[], None]) -> Iterator[None]:
    """Runs it meanwhile in a process of its own, where it does not wait for this interpreter."""
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


@contextmanager
def peer(system: str, address: str, *command: str | Path) -> Iterator[Server]:
    with background(*command) as pid:
        server = Server(system, address, pid)
        until(server.accepts, 10)
        yield server


def gearmand(threads: int = 0) -> AbstractContextManager[Server]:
    port = free_port()
    return peer("gearman", port, "gearmand", "-L", LOOPBACK, "-p", port, "-t", str(threads),
                "-l", "stderr", "--hashtable-buckets", "65521", "--backlog", "1024")


@contextmanager
def redis(durable: bool = False) -> Iterator[Server]:
    with scratch() as folder:
        path = str(folder / "redis.sock")
        with peer("redis", path, "redis-server", "--port", "0", "--unixsocket", path, "--save", "",
                  "--dir", folder, "--appendonly", "yes" if durable else "no",
                  "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0") as server:
            yield server


@contextmanager
def beanstalkd(durable: bool = False) -> Iterator[Server]:
    with scratch() as folder:
        path = str(folder / "beanstalkd.sock")
        log = ["-b", str(folder), "-f0"] if durable else []
        with peer("beanstalk", path, "beanstalkd", "-l", f"unix:{path}", *log) as server:
            yield server


@contextmanager
def nats() -> Iterator[Server]:
    port = free_port()
    with scratch() as folder, peer("nats", port, "nats-server", "-a", LOOPBACK, "-p", port, "-js",
                                   "-sd", folder) as server:
        yield server


@contextmanager
def jobmill(settings: Json = None, plugins: dict[str, bytes] | None = None,
            state: Path | None = None) -> Iterator[Jobmill]:
    """A daemon with the shipped plugins and these further ones."""
    with scratch() as folder:
        daemon = Daemon(folder)
        daemon.state = state or daemon.state
        for name, content in (plugins or {}).items():
            (daemon.plugins / f"{name}.so").write_bytes(content)
        try:
            control = daemon.start(settings)
            yield Jobmill("jobmill", str(daemon.socket), daemon.pid, daemon, control)
        finally:
            daemon.close()


def jobmill_with_tasks(settings: Json = None,
                       state: Path | None = None) -> AbstractContextManager[Jobmill]:
    tasks = (BUILD / "bench-plugins/bench_tasks.so").read_bytes()
    return jobmill(settings, {"bench_tasks": tasks}, state)


def call(task: str, args: Json = "@payload", **options: Json) -> str:
    """The `params` of the load driver. "#@digit" becomes a number, not a string."""
    text = json.dumps({"task": task, "args": args, **options}, separators=(",", ":"))
    return text.replace('"#@digit"', "@digit")


def drive(driver: str, patience: float = 5 * DEADLINE, /, **options: object) -> Sample:
    arguments = [f"{name}={value}" for name, value in options.items()]
    output = subprocess.check_output([BUILD / "bench" / driver, *arguments], timeout=patience)
    sample: Sample = json.loads(output)
    return sample


def load(server: Server, driver: str = "load", /, **options: object) -> Sample:
    """One timed run. Its CPU time is that of client, server and worker together."""
    before = server.cpu_seconds()
    sample = drive(driver, system=server.system, address=server.address, **options)
    sample["cpu"] += server.cpu_seconds() - before
    return sample


def load_fresh(start: Starter, driver: str = "load", /, **options: object) -> Sample:
    with start() as server:
        return load(server, driver, **options)

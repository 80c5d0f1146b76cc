"""The default pool beside the best fixed size, on backlogs that are hard to size a pool for."""

import json
import os
import select
import socket
import struct
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import BUILD, Json, until

from .family import Family, followed
from .servers import Jobmill, field, jobmill, scratch
from .session import MIB, Sample, Series, Session, duration, mebibytes, whole
from .shape_list import COMMANDS, SHAPES, Shape
from .short_jobs import Caller, short_jobs
from .stage import BYSTANDER

DEFAULTS = "Defaults"
OTHER_PLUGIN = "other"
SHORT_JOBS = ("same plugin", "another plugin", "another user")
GAUGE = struct.Struct("qq")  # jobs running now, and the most so far, as in phases.hpp


def own_settings(shape: Shape, size: int | None) -> Json:
    """For a fixed size, or with no size for the default rule."""
    if size is not None:
        pool = {"grow_when": "busy", "min_threads": size, "max_threads": size}
        return {"plugins": {name: {"pool": pool} for name in shape.plugins}}
    return {"resources": {"memory": f"{shape.memory // MIB}MiB"}} if shape.memory else {}


@contextmanager
def daemon_for(shape: Shape, folder: Path, settings: Json) -> Iterator[Jobmill]:
    """Gives it once every plugin serves."""
    (folder / "gauge").write_bytes(GAUGE.pack(0, 0))
    copies = [name for name in (*shape.plugins, OTHER_PLUGIN) if name != COMMANDS]
    for name in copies:
        env_file = folder / f"{name}.env"
        env_file.write_text(f"BENCH_PLUGIN={name}\nBENCH_GAUGE={folder / 'gauge'}\n")
        settings.setdefault("plugins", {}).setdefault(name, {})["env_file"] = str(env_file)
    content = (BUILD / "bench-plugins/bench_shapes.so").read_bytes()
    with shape.surroundings(), jobmill(settings, dict.fromkeys(copies, content)) as server:
        until(lambda: {*copies, COMMANDS} <= {
            task["plugin"] for task in server.control.call("tasks")["tasks"] if task["pid"]}, 10)
        yield server


def exchange(client: socket.socket, calls: bytes, seconds: float, family: Family) -> Iterator[Json]:
    """Gives the replies until the time is up, or the jobs take enough to endanger the machine."""
    most_bytes = 1024 * field(Path("/proc/meminfo"), "MemAvailable") // 2
    end = time.monotonic() + seconds
    client.setblocking(False)
    unsent, unread = memoryview(calls), b""
    while time.monotonic() < end and family.peak_bytes < most_bytes:
        readable, writable, _ = select.select([client], [client] if unsent else [], [], 0.05)
        if writable:
            unsent = unsent[client.send(unsent):]
        if readable:
            if not (data := client.recv(1 << 16)):
                raise ConnectionError("the daemon closed the connection")
            *lines, unread = (unread + data).split(b"\n")
            yield from (message for message in map(json.loads, lines) if "method" not in message)


def run_backlog(server: Jobmill, shape: Shape, seconds: float) -> Sample:
    """A job that has not ended when the run is cut short counts as failed."""
    client = server.daemon.connect()
    calls = b"".join(client.line("run", **job) for job in shape.jobs)
    succeeded = 0
    with followed(server.pid) as family:
        start = time.monotonic()
        for count, reply in enumerate(exchange(client.socket, calls, seconds, family), 1):
            assert "result" in reply, reply
            succeeded += reply["result"]["state"] == "succeeded"
            if count == len(shape.jobs):
                break
        elapsed = time.monotonic() - start
    client.close()  # which cancels what is left
    return {"seconds": elapsed, "jobs": succeeded, "failures": len(shape.jobs) - succeeded,
            "peak": family.peak_bytes}


def time_backlog(shape: Shape, folder: Path, seconds: float, size: int | None) -> Sample:
    with daemon_for(shape, folder, own_settings(shape, size)) as server:
        sample = run_backlog(server, shape, seconds)
        _, sample["at_once"] = GAUGE.unpack((folder / "gauge").read_bytes())
    return sample


def time_short_jobs(shape: Shape, folder: Path, seconds: float) -> Sample:
    settings = own_settings(shape, None)
    if COMMANDS in shape.plugins:
        # Only a named command can be granted without granting every program.
        settings["commands"] = {"started": {"argv": [str(BUILD / "bench/started")]}}
        short = "started"
    else:
        short = f"{shape.plugins[0]}_started"
    is_root = os.geteuid() == 0
    if is_root:
        settings.update(socket={"mode": "0666"}, tasks={short: {"allow": {"users": [BYSTANDER]}}})
    sample: Sample = {}
    with daemon_for(shape, folder, settings) as server:
        daemon = server.daemon
        callers = [Caller(daemon.connect(), {"task": short}),
                   Caller(daemon.connect(), {"task": f"{OTHER_PLUGIN}_started"})]
        if is_root:
            daemon.folder.chmod(0o755)
            callers.append(Caller(daemon.connect_as(BYSTANDER), {"task": short}))
        # The backlog connects after the fork, so that closing its socket ends the connection.
        with short_jobs(dict(zip(SHORT_JOBS, callers)), sample):
            run_backlog(server, shape, seconds)
    return sample


def worst(series: Series, figure: str) -> float:
    """For what must hold in every run, and not only in the median one."""
    return max(sample[figure] for sample in series.samples)


def fits(shape: Shape, series: Series) -> bool:
    return shape.memory is None or worst(series, "peak") <= shape.memory


def best_size(shape: Shape, results: Mapping[str, Series]) -> str | None:
    """Failures come before time, since a size can end early by failing its jobs."""
    sizes = [name for name, series in results.items() if name != DEFAULTS and fits(shape, series)]
    ranks = [(worst(results[name], "failures"), results[name]["seconds"], name) for name in sizes]
    return min(ranks)[-1] if ranks else None


def compare_sizes(session: Session, name: str, shape: Shape, folder: Path,
                  seconds: float) -> list[list[str]]:
    """Sets the goals for the backlog, and gives a row for each pool."""
    sizes = shape.sizes if session.sweeps else ()
    pools = [(DEFAULTS, None), *((f"Fixed, {size}", size) for size in sizes)]
    results = session.compare(name, {
        title: partial(time_backlog, shape, folder, seconds, size) for title, size in pools})
    ours, best = results[DEFAULTS], best_size(shape, results)
    assert best or not sizes, "no fixed size fits in the memory"
    if best:
        session.goal(f"`{name}`: time against the best fixed size",
                     ours["seconds"] / results[best]["seconds"], most=1.1)
    session.goal(f"`{name}`: failures", worst(ours, "failures"),
                 most=worst(results[best], "failures") if best else 0, unit="")
    if shape.memory:
        session.goal(f"`{name}`: peak memory", worst(ours, "peak") / MIB, most=shape.memory / MIB,
                     unit=" MiB")
    return [[f"`{name}`", whole(len(shape.jobs)), f"**{title}**" if title == best else title,
             series.show("seconds", duration), whole(worst(series, "failures")),
             whole(worst(series, "at_once")),
             mebibytes(worst(series, "peak")) + ("" if fits(shape, series) else ", too much")]
            for title, series in results.items()]


def judge_short_jobs(session: Session, name: str, shape: Shape, folder: Path,
                     seconds: float) -> list[str]:
    """Sets the goal for short jobs, and gives their row."""
    series = session.compare(f"Beside {name}", {
        DEFAULTS: partial(time_short_jobs, shape, folder, seconds)})[DEFAULTS]
    timed = [kind for kind in SHORT_JOBS if f"{kind} p99" in series.samples[0]]
    session.goal(f"`{name}`: the slowest 99th percentile of short jobs",
                 1000 * max(series[f"{kind} p99"] for kind in timed), most=10, unit=" ms")
    return [f"`{name}`", *(series.show(f"{kind} {rank}", duration) if kind in timed else "not run"
                           for kind in SHORT_JOBS for rank in ("p50", "p99"))]


def shapes(session: Session) -> None:
    """the default pool beside fixed sizes on each of the shapes below, and short jobs meanwhile"""
    if os.geteuid() != 0:
        print("another user's jobs are skipped: only root can act as other users", file=sys.stderr)
    backlog_rows, short_rows, broken = [], [], []
    for name in session.shapes or SHAPES:
        try:
            with scratch() as folder:
                shape = SHAPES[name](session, folder)
                seconds = shape.longest_seconds * max(session.scale, 1)
                backlog_rows += compare_sizes(session, name, shape, folder, seconds)
                short_rows.append(judge_short_jobs(session, name, shape, folder, seconds))
        except Exception:  # the other shapes are still worth their minutes
            traceback.print_exc()
            broken.append(name)
    size = "" if session.scale == 1 else f", at {session.scale:g} of their size"
    session.table(f"Shapes of work{size}", ["Shape", "Jobs", "Pool", "Time", "Failures",
                                            "Most at once", "Peak memory"], backlog_rows)
    session.table("A short job beside each shape, until its start", [
        "Shape", *(f"{kind.capitalize()}, {rank}" for kind in SHORT_JOBS for rank in ("p50", "p99"))
    ], short_rows)
    assert not broken, f"these shapes failed: {', '.join(broken)}"

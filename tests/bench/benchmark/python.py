"""Python tasks beside Celery on Redis.

Both run on the interpreter in JOBMILL_BENCH_PYTHON, which needs celery, redis and gevent.
"""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from harness import DEADLINE, ROOT, until

from .adaptation import CORES
from .servers import Jobmill, call, field, jobmill, load, redis, scratch
from .session import Sample, Session, mebibytes, number

PYTHON = os.environ.get("JOBMILL_BENCH_PYTHON", "/usr/bin/python3")
SOURCES = ROOT / "tests/bench/python"
POOLS = {f"prefork {CORES}": ("prefork", CORES), "prefork 32": ("prefork", 32),
         "100 threads": ("threads", 100), "500 gevent": ("gevent", 500)}
CELERY_JOBS = 6000
CELERY_SECONDS = 2.5

# The task, its description, and the jobs of one run.
ROWS = (("add", "`a + b`", 500_000), ("sleeps", "Sleeps 50 ms", 30_000),
        ("awaits", "The same as `async def`", 100_000), ("computes", "Computes 2.6 ms", 2500),
        ("mixed", "Computes 0.5 ms, sleeps 20 ms", 10_000))


def with_tasks() -> AbstractContextManager[Jobmill]:
    plugin = {"python": PYTHON, "module": "for_jobmill", "cwd": str(SOURCES)}
    return jobmill({"plugins": {"tasks": plugin}})


def drain_jobmill(task: str, jobs: int) -> Sample:
    """From a cold pool to the last outcome on disk."""
    with with_tasks() as server:
        control = server.control
        control.call("pause")
        for done in range(0, jobs, 10_000):
            calls = control.send_many(min(10_000, jobs - done), "submit", task=task,
                                      args=[1, 2] if task in ("add", "echo") else [])
            last = [control.result(each) for each in calls][-1]
            control.replies.clear()
        start = time.monotonic()
        control.call("resume")
        control.call("wait", request_id=last["request_id"])
        while server.count("succeeded") < jobs:
            assert time.monotonic() - start < DEADLINE and not server.count("failed")
            time.sleep(0.002)
        return {"jobs": jobs, "seconds": time.monotonic() - start}


def run_program(name: str, environment: dict[str, str], *arguments: object) -> bytes:
    return subprocess.check_output([PYTHON, "-B", SOURCES / name, *map(str, arguments)],
                                   env=environment, timeout=DEADLINE)


def call_jobmill(how: object, jobs: int) -> Sample:
    with with_tasks() as server:
        environment = {**server.daemon.environment, "PYTHONPATH": str(ROOT / "clients/python")}
        if how != "map":
            server.control.call("pause")  # as Celery has no worker there
        sample: Sample = json.loads(run_program("for_jobmill.py", environment, how, jobs))
        return sample


@contextmanager
def broker() -> Iterator[dict[str, str]]:
    """Gives the environment for Celery's programs."""
    with redis() as server, scratch() as folder:
        (folder / "marks").touch()
        yield {**os.environ, "BROKER": f"redis+socket://{server.address}", "C_FORCE_ROOT": "1",
               "MARKS": str(folder / "marks"), "PYTHONPATH": str(SOURCES)}


@contextmanager
def celery_worker(environment: dict[str, str], pool: str, size: int) -> Iterator[int]:
    command = [PYTHON, "-B", "-m", "celery", "-A", "for_celery", "worker", "-P", pool, "-c",
               str(size), "--prefetch-multiplier", "64", "--without-gossip", "--without-mingle",
               "--without-heartbeat", "-l", "error"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True) as worker:
        try:
            yield worker.pid
        finally:
            os.killpg(worker.pid, signal.SIGKILL)


def drain_celery(task: str, pool: str, size: int) -> Sample:
    """From its first outcome, so its start does not count."""
    with broker() as environment:
        run_program("for_celery.py", environment, task, CELERY_JOBS)
        marks = Path(environment["MARKS"])
        with celery_worker(environment, pool, size):
            first = until(lambda: marks.stat().st_size)
            start = time.monotonic()
            until(lambda: marks.stat().st_size == CELERY_JOBS
                  or time.monotonic() - start > CELERY_SECONDS)
            return {"jobs": marks.stat().st_size - first, "seconds": time.monotonic() - start}


def call_celery(threads: int, jobs: int) -> Sample:
    with broker() as environment:
        sample: Sample = json.loads(run_program("for_celery.py", environment, threads, jobs))
        return sample


def memory_with_descendants(pid: int) -> int:
    children = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE).stdout.split()
    own = 1024 * field(Path(f"/proc/{pid}/smaps_rollup"), "Pss")
    return own + sum(memory_with_descendants(int(child)) for child in children)


def idle_jobmill() -> Sample:
    with with_tasks() as server:
        assert server.control.run("add", [1, 2])["value"] == 3
        return {"memory": memory_with_descendants(server.control.runner_pid("add"))}


def idle_celery() -> Sample:
    with broker() as environment, celery_worker(environment, "solo", 1) as pid:
        run_program("for_celery.py", environment, "add", 1)
        until(lambda: Path(environment["MARKS"]).stat().st_size)
        return {"memory": memory_with_descendants(pid)}


def durable_echo() -> Sample:
    with jobmill() as server:
        return load(server, jobs=1_000_000, params=call("echo", durable=True))


def report_workers(session: Session) -> None:
    rows, rates, best = [], {}, {}
    for task, title, jobs in ROWS:
        celery = {} if task == "awaits" else {
            name: partial(drain_celery, task, *pool) for name, pool in POOLS.items()}
        results = session.compare(title, {"Jobmill": partial(drain_jobmill, task, jobs), **celery})
        rates[task] = results["Jobmill"]["rate"]
        best[task] = max((results[name]["rate"] for name in celery), default=0)
        rows.append([title, *(results[name].show("rate") if name in results else ""
                              for name in ("Jobmill", *POOLS))])
    session.table("Draining a full queue, jobs a second", ["Task", "Jobmill", *POOLS], rows)
    echo = session.compare("C++ echo", {"Jobmill": durable_echo})["Jobmill"]["rate"]
    session.goal("`a + b` against Celery's best", rates["add"] / best["add"], least=50)
    session.goal(f"`a + b` against C++ `echo`, at {number(echo)}/s", rates["add"] / echo, least=0.2)
    session.goal("Sleeping against Celery's best", rates["sleeps"] / best["sleeps"], least=6)
    session.goal("The same as `async def`", rates["awaits"] / best["sleeps"], least=20)
    session.goal("Computing, of the ideal", rates["computes"] * 0.0026 / CORES, least=0.9)
    session.goal("Mixed against Celery's best", rates["mixed"] / best["mixed"], least=2)


def report_callers(session: Session) -> None:
    rows, enqueued = [], 0.0
    for threads, least in ((1, 1), (16, 3)):
        title = f"`submit` from {threads} thread" + "s" * (threads > 1)
        results = session.compare(title, {"Jobmill": partial(call_jobmill, threads, 8000),
                                          "Celery": partial(call_celery, threads, 8000)})
        rows.append([title, *(series.show("rate") for series in results.values())])
        session.goal(title, results["Jobmill"]["rate"] / results["Celery"]["rate"], least=least)
        enqueued = max(enqueued, results["Celery"]["rate"])
    mapped = session.compare("map", {"Jobmill": partial(call_jobmill, "map", 300_000)})["Jobmill"]
    rows.append(["`Client.map` of durable `a + b`, to the last value", mapped.show("rate"), ""])
    session.goal("`Client.map` of durable `a + b` against Celery's enqueue rate",
                 mapped["rate"] / enqueued, least=20)
    session.table("Callers, jobs a second", ["Work", "Jobmill", "Celery"], rows)


def python(session: Session) -> None:
    """Python tasks and callers beside Celery"""
    report_workers(session)
    report_callers(session)
    idle = session.compare("Idle", {"Jobmill": idle_jobmill, "Celery, solo": idle_celery}, runs=1)
    session.table("An idle worker", ["System", "Memory"],
                  [[name, mebibytes(series["memory"])] for name, series in idle.items()])
    session.goal("An idle worker's memory against Celery's smallest",
                 idle["Jobmill"]["memory"] / idle["Celery, solo"]["memory"], most=1)

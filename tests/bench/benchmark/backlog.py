"""What a large backlog of durable jobs costs, while it waits and while it keeps failing."""

import signal
import time
from functools import partial
from itertools import repeat

from harness import Json

from .flood import Flood, line, send_all
from .memory import JOBS, SETTLING_SECONDS, timed
from .servers import QUEUE_BYTES, Jobmill, jobmill, jobmill_with_tasks, require_disk
from .session import MIB, Sample, Session, duration, mebibytes, whole

ARGUMENT_BYTES = 10_000
DISK_BYTES_A_JOB = 17_000
RETRYING_SECONDS = 120
FAILING_JOB = line("submit", task="fail", args={"bytes": 500}, retries=1000)


def fill(server: Jobmill, jobs: int, state: str, **options: Json) -> Sample:
    empty = server.resident_bytes()
    job = line("submit", task="echo", args="x" * ARGUMENT_BYTES, **options)
    seconds = timed(partial(send_all, server.daemon.connect(), repeat(job, jobs)))["time"]
    time.sleep(SETTLING_SECONDS)
    assert server.count(state) == jobs
    resident = server.resident_bytes()
    return {"jobs": jobs, "seconds": seconds, "resident": resident, "peak": server.peak_bytes(),
            "each": (resident - empty) / jobs, "disk": server.disk_bytes()}


def kill_and_restart(server: Jobmill, jobs: int, state: str) -> Sample:
    server.daemon.stop(signal.SIGKILL)
    seconds = timed(server.start)["time"]
    assert server.count(state) == jobs, "jobs were lost, or started against an order"
    time.sleep(SETTLING_SECONDS)
    return {"restart": seconds, "resident_after": server.resident_bytes()}


def drain(server: Jobmill, jobs: int) -> float:
    """Gives the rate at which about so many jobs succeed."""
    start = time.monotonic()
    server.control.call("resume")
    server.endure(RETRYING_SECONDS, lambda: server.count("succeeded") >= jobs)
    assert server.count("failed") == 0
    return server.count("succeeded") / (time.monotonic() - start)


def paused(jobs: int) -> Sample:
    with jobmill() as server:
        server.control.call("pause", task="echo")
        sample = fill(server, jobs, "queued") | kill_and_restart(server, jobs, "queued")
        return sample | {"drain": drain(server, jobs // 5)}


def delayed(jobs: int) -> Sample:
    with jobmill() as server:
        sample = fill(server, jobs, "waiting", delay=86_400)
        return sample | kill_and_restart(server, jobs, "waiting")


def retrying(jobs: int, seconds: float) -> Sample:
    with jobmill_with_tasks() as server:
        charged = [0]

        def note_charge() -> bool:
            charged.append(server.count("queue_bytes"))
            return False

        with Flood(server.daemon.connect(), repeat(FAILING_JOB, jobs)) as flood:
            server.endure(seconds, lambda: note_charge() or flood.is_over())
            server.endure(seconds, note_charge)
        assert server.count("failed") == 0, "jobs ended that had retries left"
        return {"accepted": flood.results, "attempts": server.control.run("failures")["value"],
                "peak": server.peak_bytes(), "charged": max(charged), "disk": server.disk_bytes()}


def report_waiting(session: Session, jobs: int) -> None:
    held = session.once("Paused", partial(paused, jobs))
    due_later = session.once("Delayed", partial(delayed, jobs))
    figures = [("Jobs", "jobs", whole), ("Submitted a second", "rate", whole),
               ("Resident memory", "resident", mebibytes), ("Bytes a job", "each", whole),
               ("Peak memory while submitting", "peak", mebibytes),
               ("Store", "disk", mebibytes), ("Start after `kill -9`", "restart", duration),
               ("Resident memory after it", "resident_after", mebibytes)]
    rows = [[name, form(held[key]), form(due_later[key])] for name, key, form in figures]
    rows.append(["Drained a second", whole(held["drain"]), "not measured"])
    session.table("Durable jobs of 10 kB that wait", ["", "Paused", "With `delay`"], rows)
    for kind, sample in (("paused", held), ("delayed", due_later)):
        most = max(sample["resident"], sample["resident_after"])
        session.goal(f"Memory with {jobs:,} {kind} jobs", most / MIB, most=300, unit=" MiB")
        session.goal(f"Start with {jobs:,} {kind} jobs", sample["restart"], most=2, unit=" s")


def report_retrying(session: Session, jobs: int) -> None:
    seconds = session.scaled_seconds(RETRYING_SECONDS)
    series = session.once("Retrying", partial(retrying, jobs, seconds))
    session.table(
        f"Jobs that fail and retry for {seconds:g} s",
        ["Jobs accepted", "Attempts", "Peak memory", "Peak `queue_bytes`", "Store"],
        [[whole(series["accepted"]), whole(series["attempts"]), mebibytes(series["peak"]),
          mebibytes(series["charged"]), mebibytes(series["disk"])]])
    session.goal("Retrying jobs that were accepted", series["accepted"], least=jobs, unit="")
    session.goal(f"Peak memory with {jobs:,} retrying jobs", series["peak"] / MIB,
                 most=QUEUE_BYTES / MIB + 100, unit=" MiB")


def backlog(session: Session) -> None:
    """a million durable jobs that wait with 10 kB each, or retry (needs 17 GB of disk)"""
    jobs = session.scaled(JOBS)
    require_disk(jobs * DISK_BYTES_A_JOB)
    report_waiting(session, jobs)
    report_retrying(session, jobs)

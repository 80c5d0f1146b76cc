"""The ways in which one user might hold up the others. Each says how much of its work was done."""

import time
from itertools import chain, repeat

from harness import Refused

from .backlog import FAILING_JOB
from .flood import Flood, line, send_all
from .memory import JOBS
from .servers import require_disk
from .session import MIB, Sample, Session, duration
from .stage import STRANGER, Stage, small_volume, staged

SECONDS = 15
LONGEST_SECONDS = 30
# What follows a single event is timed only briefly, or calm would dilute the percentile.
AFTERMATH_SECONDS = 1
MOST_CALLS = 20_000_000
WATCHES_A_CONNECTION = 100  # the most that the daemon allows


def quiet(session: Session, sample: Sample) -> str:
    """no load"""
    with staged(sample, {}) as stage, stage.timing():
        stage.server.endure(session.scaled_seconds(SECONDS))
    return "nothing"


def fail_repeatedly(session: Session, sample: Sample, job: bytes, jobs: int) -> str:
    with staged(sample, {"fail": {}}) as stage:
        with stage.timing(), Flood(stage.connect(), repeat(job, jobs)) as flood:
            stage.server.endure(session.scaled_seconds(20))
        attempts = stage.server.control.run("failures")["value"]
    return f"{flood.results:,} jobs, {attempts:,} attempts"


def retries(session: Session, sample: Sample) -> str:
    """400,000 jobs throw 500 bytes, and retry"""
    return fail_repeatedly(session, sample, FAILING_JOB, session.scaled(400_000))


def backoff(session: Session, sample: Sample) -> str:
    """5,000 such jobs retry every 10 ms"""
    job = line("submit", task="fail", args={"bytes": 500}, retries=10_000,
               backoff={"initial": 0.01, "max": 0.01})
    return fail_repeatedly(session, sample, job, session.scaled(5000))


def callbacks(session: Session, sample: Sample) -> str:
    """1,800 values of 1 MB wait for a slow `on_success`"""
    job = line("submit", task="text", args={"bytes": 1_000_000},
               on_success={"task": "sleep", "args": {"ms": 1000}})
    with staged(sample, {"text": {}, "sleep": {"concurrency": 1}}) as stage:
        with stage.timing(), Flood(stage.connect(), repeat(job, session.scaled(1800))):
            stage.server.endure(session.scaled_seconds(SECONDS))
        return f"{stage.server.control.task_stats('text')['succeeded']:,} values"


def delayed(session: Session, sample: Sample) -> str:
    """11,000 delayed jobs of 100 kB, for two tasks"""
    first, second = (
        repeat(line("submit", task=task, args="x" * 100_000, delay=86_400), session.scaled(5500))
        for task in ("echo", "json_echo"))
    with (staged(sample, {"echo": {}, "json_echo": {}}) as stage, stage.timing(),
          Flood(stage.connect(), first) as one, Flood(stage.connect(), second) as other):
        stage.server.endure(session.scaled_seconds(10))
    return f"{one.results + other.results:,} jobs"


def output(session: Session, sample: Sample) -> str:
    """272 commands print 16 MB each and fail, which passes `retention.max_bytes`"""
    jobs = session.scaled(272)
    require_disk(jobs * 24 * MIB)
    noisy = {"argv": ["sh", "-c", f"yes {'x' * 999} | head -c 16000000; exit 1"]}
    retention = {"max_bytes": max(session.scaled(4096), 16) * MIB}
    with staged(sample, {"noisy": {}}, commands={"noisy": noisy}, retention=retention) as stage:
        server = stage.server
        with stage.timing(), Flood(stage.connect(), repeat(line("submit", task="noisy"), jobs)):
            server.endure(2 * LONGEST_SECONDS, lambda: server.count("failed") == jobs)
            server.endure(session.scaled_seconds(5))  # while history is trimmed
        return f"{server.count('failed'):,} commands"


def volume(session: Session, sample: Sample) -> str:
    """jobs of 10 kB make history without end on a volume of 48 MiB"""
    jobs = repeat(line("run", task="echo", args="x" * 10_000, durable=True), MOST_CALLS)
    with (small_volume(48 * MIB) as disk, staged(sample, {"echo": {}}, disk / "state") as stage,
          stage.timing(), Flood(stage.connect(), jobs, 64, tolerated=("storage",)) as flood):
        stage.server.endure(session.scaled_seconds(SECONDS))
    return f"{flood.results:,} jobs, {flood.refusals:,} refused"


def watches(session: Session, sample: Sample) -> str:
    """a user with no grants opens 100,000 watches"""
    opened = refused = 0
    with staged(sample, {}) as stage, stage.timing():
        for _ in range(session.scaled(100_000 // WATCHES_A_CONNECTION)):
            client = stage.connect(STRANGER)
            for call in client.send_many(WATCHES_A_CONNECTION, "watch"):
                try:
                    opened += client.result(call)["watching"]
                except Refused as refusal:
                    assert refusal.reason == "too_large", refusal
                    refused += 1
            client.replies.clear()
        stage.server.endure(session.scaled_seconds(10))
    return f"{opened:,} watches, {refused:,} refused"


def store_failures(stage: Stage, jobs: int) -> None:
    job = line("run", task="fail", args={"bytes": 20}, durable=True, tag="old")
    send_all(stage.connect(), repeat(job, jobs))
    assert stage.server.count("failed") == jobs


def dry_runs(session: Session, sample: Sample) -> str:
    """32 `retry` dry runs at once over a million failures, by their owner and by a stranger"""
    call = line("retry", state="failed", dry_run=True)
    with staged(sample, {"fail": {}}) as stage:
        store_failures(stage, session.scaled(JOBS))
        with (stage.timing(), Flood(stage.connect(), repeat(call, MOST_CALLS), 32) as owner,
              Flood(stage.connect(STRANGER), repeat(call, MOST_CALLS), 32) as stranger):
            stage.server.endure(session.scaled_seconds(SECONDS))
    return f"{owner.results:,} and {stranger.results:,} dry runs"


def cancel(session: Session, sample: Sample) -> str:
    """the head of a chain of 300,000 jobs is cancelled"""
    links = session.scaled(300_000)
    head = line("submit", task="json_echo", request_id="link-0", delay=86_400)
    link = line("submit", task="json_echo", request_id="link-%d", after=["link-%d"])
    with staged(sample, {"json_echo": {}}) as stage:
        send_all(stage.connect(), chain([head], (link % (n + 1, n) for n in range(links))))
        owner = stage.connect()
        with stage.timing():
            start = time.monotonic()
            owner.call("cancel", request_id="link-0")
            assert owner.call("wait", request_id=f"link-{links}")["state"] == "failed"
            seconds = time.monotonic() - start
            stage.server.endure(AFTERMATH_SECONDS)
    return f"{links:,} jobs in {duration(seconds)}"


def unread(session: Session, sample: Sample) -> str:
    """a client reads neither output nor results, of tasks with `concurrency: 1`"""
    one_at_a_time = {"concurrency": 1}
    with staged(sample, {"stream": one_at_a_time, "echo": one_at_a_time}) as stage:
        server, deaf = stage.server, stage.connect()
        with stage.timing():
            deaf.send("run", task="stream", args={"count": 100_000_000})
            deaf.send_many(10, "run", task="echo", args="x" * 100_000)
            server.endure(1)
            start = time.monotonic()
            server.control.submit("stream", {"count": 1})
            passed = server.endure(session.scaled_seconds(LONGEST_SECONDS),
                                   lambda: bool(server.control.task_stats("stream")["succeeded"]))
            waited = duration(time.monotonic() - start)
            server.endure(AFTERMATH_SECONDS)
    return f"another's job of that task {'waited' if passed else 'still waited after'} {waited}"


def backup(session: Session, sample: Sample) -> str:
    """an operator makes backups of a million jobs and more, under full durable load"""
    job = line("run", task="echo", args="x" * 32, durable=True)
    with staged(sample, {"echo": {}}) as stage:
        daemon, backups = stage.server.daemon, 0
        send_all(stage.connect(), repeat(job, session.scaled(JOBS)))
        with stage.timing(), Flood(stage.connect(), repeat(job, MOST_CALLS), 2048) as flood:
            end = time.monotonic() + session.scaled_seconds(10)
            while time.monotonic() < end:
                made = daemon.cli("backup", daemon.folder / "backup.db")
                assert made.returncode == 0, made.stderr
                (daemon.folder / "backup.db").unlink()
                backups += 1
    return f"{backups:,} backups, {flood.results:,} jobs"


def delete(session: Session, sample: Sample) -> str:
    """a million records are deleted by a filter"""
    jobs = session.scaled(JOBS)
    with staged(sample, {"fail": {}}) as stage:
        store_failures(stage, jobs)
        owner = stage.connect()
        with stage.timing():
            start = time.monotonic()
            assert owner.call("delete", tag="old")["count"] == jobs
            seconds = time.monotonic() - start
            stage.server.endure(AFTERMATH_SECONDS)
    return f"{jobs:,} records in {duration(seconds)}"


LOADS = {load.__name__: load for load in (
    quiet, retries, backoff, callbacks, delayed, output, volume, watches, dry_runs, cancel, unread,
    backup, delete)}

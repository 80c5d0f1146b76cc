"""Holds three accounts of a mix against each other: what the daemon said, what it has stored, and
what the task itself wrote down each time it ran."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Connection, Json
from mix import CALLBACK_STATES, Job, Mix, Plan, digest

PATIENCE = 600


@dataclass
class Run:
    """A line of the log, as tests/plugins/witness.cpp writes it."""

    offset: int
    request_id: str
    attempt: int
    digest: int
    daemon: int
    parent: Json
    values: list[int]


def read_runs(log: Path) -> Iterator[Run]:
    offset = 0
    with log.open("rb") as lines:
        for line in lines:
            if line.rstrip().endswith(b"}"):  # else its runner was killed in mid-write
                yield Run(offset, **json.loads(line))
            offset += len(line)


def read_records(client: Connection) -> Iterator[Json]:
    position: dict[str, Json] = {}
    while True:
        page = client.call("list", task="witness", limit=1000, **position)
        client.replies.clear()
        yield from page["jobs"]
        if page["cursor"] is None:
            return
        position["cursor"] = page["cursor"]


def error_kind(record: Json) -> str | None:
    return str(record["error"]["kind"]) if record["state"] == "failed" else None


class Audit:
    """`runners_killed` allows for jobs that were blamed for the deaths of their runners."""

    def __init__(self, client: Connection, mix: Mix, runners_killed: bool) -> None:
        client.socket.settimeout(PATIENCE)
        client.call("cancel", tag=Plan.SHELVED.name)  # a kill may have come before their cancel
        client.call("wait", task="witness")
        self.mix = mix
        self.excuses = {"crash"} if runners_killed else set()
        self.records: dict[str, Json] = {}
        self.callbacks: dict[str, list[Json]] = defaultdict(list)
        for record in read_records(client):
            assert record["request_id"] not in self.records, f"stored twice: {record}"
            self.records[record["request_id"]] = record
            if "parent" in record:
                self.callbacks[record["parent"]].append(record)
        self.runs: dict[str, list[Run]] = defaultdict(list)
        for run in read_runs(mix.log):
            assert run.request_id in self.records, f"it ran, but is not stored: {run}"
            self.runs[run.request_id].append(run)

    def check(self) -> str:
        """Gives a summary of what was checked."""
        explained = 0
        for job in self.mix.jobs:
            record = self.records.get(job.name)
            try:
                if record is None:
                    assert not job.acknowledged, "it was acknowledged, and is lost"
                    continue
                self.check_outcome(job, record)
                self.check_runs(job, record)
                self.check_prerequisites(job, record)
                self.check_callbacks(job, record)
            except AssertionError as error:
                raise AssertionError(f"{error}\n{job}\n{record}\n{self.runs[job.name]}") from error
            explained += 1 + len(self.callbacks[job.name])
        assert explained == len(self.records), "jobs are stored that nobody asked for"
        return self.summary()

    def check_outcome(self, job: Job, record: Json) -> None:
        assert job.plan != Plan.REFUSED, "it had to be refused, and is stored"
        for key, shown in (job.outcome or {}).items():
            assert record.get(key) == shown, f"its {key} has changed since it was shown"
        if "args" in record:  # `list` leaves out large ones
            assert digest(record["args"]) == job.digest, "its stored arguments have changed"
        if job.reopening_acknowledged:
            assert len(endings(job, record)) == 2, "its reopening is lost"

        if record["state"] == "succeeded":
            assert record["value"] == job.digest, "it has another job's value"
            assert record["attempts"] > job.failing_attempts, "a failure was taken for a success"
        elif record["state"] == "cancelled":
            assert job.plan in (Plan.SHELVED, Plan.CANCELLED), "nobody cancelled it"
        elif error_kind(record) == "exception":
            assert record["attempts"] <= job.failing_attempts, "a success was taken for a failure"
        else:
            causes = {Plan.ONCE: "interrupted", Plan.DEPENDENT: "dependency"}
            assert record["state"] == "failed", "it has no outcome"
            assert error_kind(record) in {causes.get(job.plan), *self.excuses}, "it had no cause"

    def check_runs(self, job: Job, record: Json) -> None:
        runs = self.runs[job.name]
        self.check_attempts(record, job.digest)
        if job.plan == Plan.SHELVED:
            assert not runs, "it ran before it was due"
        if job.plan == Plan.ONCE:
            assert len(runs) <= 1, "it ran again"
        if job.outcome:
            assert all(run.offset < job.log_size_at_outcome for run in runs), "it ran after its end"
        if job.outcome and job.outcome["attempts"] == 0:
            assert not runs, "it ran, but was shown to have ended before its start"
        if error_kind(record) == "exception":
            assert len(runs) > job.retries, "it did not get its retries"
        if not self.excuses:  # then only a daemon's death cuts a run short
            allowed = (1 + job.retries) * len(endings(job, record))
            by_daemon = Counter(run.daemon for run in runs)
            assert max(by_daemon.values(), default=0) <= allowed, "it ran beyond its retries"

    def check_attempts(self, record: Json, arguments: int) -> None:
        """What holds for jobs and callbacks alike."""
        runs = self.runs[record["request_id"]]
        assert all(run.digest == arguments for run in runs), "its arguments arrived damaged"
        # A daemon that is killed may not have stored that an attempt began, so the next repeats it.
        attempts = [(run.daemon, run.attempt) for run in runs]
        assert len(set(attempts)) == len(attempts), "one daemon ran an attempt twice"
        if record["state"] == "succeeded" or error_kind(record) == "exception":
            assert runs, "it never ran"
            assert runs[-1].attempt == record["attempts"], "its outcome is not its last run's"

    def check_prerequisites(self, job: Job, record: Json) -> None:
        before = [self.records[prerequisite.name] for prerequisite in job.after]
        if any(prerequisite["state"] != "succeeded" for prerequisite in before):
            assert error_kind(record) == "dependency", "a prerequisite did not succeed"
            assert not self.runs[job.name], "it ran, though a prerequisite did not succeed"
            return
        assert error_kind(record) != "dependency", "all its prerequisites succeeded"
        for run in self.runs[job.name]:
            assert run.values == [other.digest for other in job.after], "it saw the wrong values"
            for other in job.after:
                assert self.runs[other.name][-1].offset < run.offset, "it ran too early"

    def check_callbacks(self, job: Job, record: Json) -> None:
        followed = CALLBACK_STATES[job.callback] if job.callback else set()
        owed = [state for state in endings(job, record) if state in followed]
        callbacks = self.callbacks[job.name][::-1]  # oldest first
        assert len(callbacks) == len(owed), f"it is owed callbacks for {owed}, and has {callbacks}"
        names = [callback["request_id"] for callback in callbacks]
        assert record.get("callbacks", []) == names, f"its record does not name {names}"
        for callback, state in zip(callbacks, owed):
            if callback["state"] != "succeeded":
                assert error_kind(callback) in self.excuses, f"its callback failed: {callback}"
            self.check_attempts(callback, digest(self.mix.callback_args))
            for run in self.runs[callback["request_id"]]:
                assert run.parent == [job.name, state, job.digest], f"its callback saw {run.parent}"

    def summary(self) -> str:
        jobs = self.mix.jobs
        counts = {
            "acknowledged jobs": sum(job.acknowledged for job in jobs),
            "shown outcomes": sum(job.outcome is not None for job in jobs),
            "refusals": sum(job.refused for job in jobs),
            "cancels": sum(record["state"] == "cancelled" for record in self.records.values()),
            "reopenings": sum(job.reopening_acknowledged for job in jobs),
            "callbacks": sum(map(len, self.callbacks.values())),
            "runs": sum(map(len, self.runs.values())),
        }
        assert all(counts.values()), f"the mix was too small to try everything: {counts}"
        return ", ".join(f"{count} {what}" for what, count in counts.items()) + " all agree"


def endings(job: Job, record: Json) -> list[str]:
    """The states that it has ended in. The record tells whether an unanswered `retry` took hold."""
    failure = job.failure_to_reopen
    if failure and record["attempts"] > failure["attempts"]:
        return ["failed", record["state"]]
    return [record["state"]]

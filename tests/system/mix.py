"""A seeded mix of durable `witness` jobs, with a note of all that the daemon says about them."""

import json
import random
import zlib
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from harness import Connection, Json

BURST = 50
TEXT = random.Random(0).randbytes(100_000).hex()
CALLBACK_STATES = {
    "on_success": {"succeeded"},
    "on_failure": {"failed"},
    "on_finish": {"succeeded", "failed", "cancelled"},
}


def digest(value: Json) -> int:
    """As tests/plugins/witness.cpp computes it."""
    return zlib.adler32(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


class Plan(Enum):
    PLAIN = auto()
    ONCE = auto()  # with `rerun: false`
    DEPENDENT = auto()
    REFUSED = auto()  # it names a prerequisite that does not exist
    SHELVED = auto()  # due in a day, and cancelled
    CANCELLED = auto()  # as soon as it is acknowledged, wherever it is by then
    REOPENED = auto()  # by `retry`, once it has failed


WEIGHTS = {Plan.PLAIN: 8, Plan.ONCE: 3, Plan.DEPENDENT: 3, Plan.REFUSED: 1, Plan.SHELVED: 1,
           Plan.CANCELLED: 2, Plan.REOPENED: 2}


@dataclass
class Job:
    name: str
    plan: Plan
    callback: str | None
    retries: int = 0
    failing_attempts: int = 0
    after: list["Job"] = field(default_factory=list)
    digest: int = 0

    acknowledged: bool = False
    refused: bool = False
    outcome: Json = None  # the final one, if it was shown
    log_size_at_outcome: int = 0
    failure_to_reopen: Json = None
    reopening_acknowledged: bool = False


class Mix:
    def __init__(self, log: Path, seed: int) -> None:
        log.touch()
        self.log = log
        self.seed = seed
        self.chance = random.Random(seed)
        self.jobs: list[Job] = []
        self.callback_args = {"log": str(log)}

    def load(self, client: Connection, bursts: int) -> None:
        """Raises ConnectionError if the daemon goes. What it has said until then is kept."""
        # Only jobs of this connection: an earlier one may have missed its cancel, and never end.
        prerequisites: deque[Job] = deque(maxlen=2 * BURST)
        for _ in range(bursts):
            open_calls: dict[int, tuple[str, Job]] = {}
            for _ in range(BURST):
                job = self.invent(prerequisites)
                method = self.method_for(job)
                open_calls[client.send(method, **self.params_for(job))] = (method, job)
                if job.plan not in (Plan.REFUSED, Plan.REOPENED):
                    prerequisites.append(job)
            while open_calls:
                reply = client.receive()
                if "method" in reply:
                    continue
                method, job = open_calls.pop(reply["id"])
                if sequel := self.hear(job, method, reply):
                    open_calls[client.send(sequel, request_id=job.name)] = (sequel, job)

    def invent(self, prerequisites: deque[Job]) -> Job:
        chance = self.chance
        [plan] = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        job = Job(f"{self.seed}-{len(self.jobs)}", plan, chance.choice([None, *CALLBACK_STATES]))
        if plan != Plan.ONCE:
            job.retries = chance.choice([0, 0, 1, 2])
        if plan == Plan.REOPENED:
            job.failing_attempts = job.retries + chance.choice([1, 2, 100])
        else:
            job.failing_attempts = chance.choice([0, 0, 0, 1, 2, 100])
        if plan == Plan.DEPENDENT:
            job.after = chance.sample(prerequisites, min(len(prerequisites), chance.randint(1, 2)))
        self.jobs.append(job)
        return job

    def method_for(self, job: Job) -> str:
        if job.plan in (Plan.SHELVED, Plan.CANCELLED):
            return "submit"
        return "run" if job.plan == Plan.REOPENED else self.chance.choice(["submit", "run"])

    def padding(self) -> str:
        """Small arguments stay in the daemon's memory, and large ones are read back from disk."""
        [(least, most)] = self.chance.choices(
            [(0, 100), (100, 300), (300, 5000), (10_000, 100_000)], [50, 25, 22, 3])
        start = self.chance.randrange(len(TEXT) - most)
        return TEXT[start:start + self.chance.randint(least, most)]

    def params_for(self, job: Job) -> dict[str, Json]:
        args = {"log": str(self.log), "fail": job.failing_attempts, "padding": self.padding()}
        if self.chance.random() < 0.25:
            args["ms"] = 2
        job.digest = digest(args)
        params: dict[str, Json] = {
            "task": "witness", "args": args, "durable": True, "request_id": job.name,
            "tag": job.plan.name, "rerun": job.plan != Plan.ONCE, "retries": job.retries,
            "backoff": {"initial": 0.001, "max": 0.002}}
        if job.callback:
            params[job.callback] = {"task": "witness", "args": self.callback_args}
        if job.after:
            params["after"] = [prerequisite.name for prerequisite in job.after]
        if job.plan == Plan.REFUSED:
            params["after"] = ["no such job"]
        if job.plan == Plan.SHELVED:
            params["delay"] = 86_400
        return params

    def hear(self, job: Job, method: str, reply: Json) -> str | None:
        """Notes a reply, and gives the method to call next for its job."""
        if "error" in reply:
            assert job.plan == Plan.REFUSED, (job, reply)
            assert reply["error"]["data"]["reason"] == "unknown_job", reply
            job.refused = True
            return None
        result = reply["result"]
        assert job.plan != Plan.REFUSED and result["request_id"] == job.name, (job, reply)
        job.acknowledged = True
        if method == "submit":
            return "cancel" if job.plan in (Plan.SHELVED, Plan.CANCELLED) else None
        if method == "retry":
            job.reopening_acknowledged = True
            return "wait"
        if method == "run" and job.plan == Plan.REOPENED and result["state"] == "failed":
            job.failure_to_reopen = result
            return "retry"
        job.outcome = {key: result.get(key) for key in ("state", "attempts", "value", "error")}
        job.log_size_at_outcome = self.log.stat().st_size
        return None

"""The calls that the suite `interfaces` times, and the jobs that they need."""

import random
from dataclasses import dataclass
from pathlib import Path

from harness import Connection, Json

LAST_WORD = "omega"  # it ends each payload, so a reply that has it is whole
STORED = 1000
PIECES = 10_000
PYTHON_TASKS = b"""
from jobmill import job, task

@task
def python_echo(data):
    return data

@task
def python_parent(count):
    for number in range(count):
        python_echo.spawn(number)
    return {"succeeded_children": job.gather().succeeded}
"""


@dataclass
class Case:
    title: str
    method: str
    params: Json
    command: list[str]  # for `jobmill`, whose stdin has the job's arguments
    expected: str  # in the result, as compact JSON


def records(count: int) -> Json:
    """About 100 bytes each."""
    chance = random.Random(1)
    rows = [{"id": number, "name": f"Zoë {chance.getrandbits(40):x}", "price": chance.random(),
             "tags": ["new", "sale"], "paid": True} for number in range(count)]
    return {"data": [*rows, LAST_WORD]}


def prose(words: int) -> Json:
    """About 5 bytes each, with quotes, line ends and letters beyond ASCII."""
    choices = ["the", "queue", "is", "long", '"no"', "café", "and", "so", "on,", "stop.\n"]
    return {"data": " ".join([*random.Random(1).choices(choices, k=words), LAST_WORD])}


def job_cases() -> list[Case]:
    payloads = {"100 B of records": records(1), "1 MB of records": records(10_000),
                "10 MB of records": records(100_000), "1 MB of prose": prose(200_000)}
    cases = []
    for name, args in payloads.items():
        for task in ("echo", "python_echo"):
            cases.append(Case(f"`run {task}`, {name}", "run", {"task": task, "args": args},
                              ["run", task, "--args", "-"], LAST_WORD))
        cases.append(Case(f"`submit`, {name}", "submit", {"task": "echo", "args": args},
                          ["submit", "echo", "--args", "-"], "queued"))
    return cases


def other_cases(folder: Path) -> list[Case]:
    return [
        # It is first, since the others make the store grow.
        Case("`backup` of 1,000 jobs", "backup", {}, ["backup", str(folder / "backup")], "bytes"),
        Case("`run` with a `key`", "run", {"task": "echo", "args": [LAST_WORD], "key": "shop"},
             ["run", "echo", "--key", "shop", "--args", "-"], LAST_WORD),
        Case("`submit` with `debounce`", "submit",
             {"task": "echo", "unique_key": "later", "debounce": 3600},
             ["submit", "echo", "--unique-key", "by-hand", "--debounce", "1h"], "waiting"),
        Case("`tokens`", "tokens", {}, ["tokens"], "bench"),
        Case("A C++ parent of 1,000", "run",
             {"task": "tree", "args": {"width": STORED, "depth": 1}},
             ["run", "tree", "--args", "-"], "1001"),
        Case("A Python parent of 1,000", "run", {"task": "python_parent", "args": [STORED]},
             ["run", "python_parent", "--args", "-"], '"succeeded_children":1000'),
        Case("`get`, 1 MB of records", "get", {"request_id": "large"}, ["get", "large"], LAST_WORD),
        Case("`logs`, 10,000 pieces", "logs", {"request_id": "loud"}, ["logs", "loud"],
             "10000"),
        Case("`list` of 1,000", "list", {"tag": "stored", "limit": STORED},
             ["list", "--tag", "stored", "--all"], "stored-0"),
        Case("`update`", "update", {"request_id": "waiting", "priority": 1},
             ["update", "waiting", "--priority", "1"], "waiting"),
        Case("`delete` of 1,000, dry run", "delete", {"tag": "stored", "dry_run": True},
             ["delete", "--tag", "stored", "--dry-run"], "1000"),
        Case("`schedules.set`", "schedules.set",
             {"name": "yearly", "cron": "0 0 1 1 *", "task": "echo"},
             ["schedules", "set", "yearly", "0 0 1 1 *", "echo"], "yearly"),
        Case("`stats`", "stats", {}, ["stats"], "succeeded"),
    ]


def store_jobs(control: Connection) -> None:
    for number in range(STORED):
        last = control.send("run", task="echo", args=records(1), durable=True, tag="stored",
                            request_id=f"stored-{number}")
    control.result(last)
    control.run("echo", records(10_000), durable=True, request_id="large")
    control.run("stream", {"count": PIECES}, durable=True, request_id="loud")
    control.submit("echo", request_id="waiting", delay=3600)

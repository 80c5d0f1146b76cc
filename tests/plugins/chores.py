"""Python tasks for the tests. A job waits for its gate, a file, and leaves GATE.ID meanwhile."""

import asyncio
import contextvars
import ctypes
import logging
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import jobmill
from jobmill import PermanentError, RetryAfter, job, task

IMPORTED_AT = time.monotonic_ns()
kept = []


def arrive(gate):
    Path(f"{gate}.{job.request_id}").write_text(str(os.getpid()))


def wait_for(gate):
    arrive(gate)
    while not os.path.exists(gate) and not job.cancelled:
        time.sleep(0.02)


@task
def add(a: int, b: int = 10) -> int:
    """Adds two numbers

    And says no more."""
    return a + b


@task(name="same")
def identity(value):
    return value


@task
def where():
    return {"pid": os.getpid(), "imported_at": IMPORTED_AT, "id": job.request_id,
            "attempt": job.attempt, "cwd": str(job.cwd), "gpu": job.resource("gpu"),
            "settings": jobmill.settings()}


@task
def count(n):
    for number in range(n):
        job.progress(number / n, f"at {number}")
        yield number
    return "counted"


@task
async def count_later(n):
    for number in range(n):
        await asyncio.sleep(0)
        yield number


@task
async def add_later(a, b):
    await asyncio.sleep(0.001)
    return [a + b, job.request_id]


@task
def talk(text):
    print(text, end="")
    print("!")
    print("oh", file=sys.stderr)
    sys.stdout.buffer.write(b"\xff\n")
    logging.getLogger("chores").warning("logged %s", text)
    print("unfinished", end="")


@task
def flood(pieces):
    for _ in range(pieces):
        yield "x" * 100_000


@task
async def flood_later(pieces):
    for _ in range(pieces):
        yield "x" * 100_000


def divide(a, b):
    return a / b


@task
def fail(how):
    if how == "permanent":
        raise PermanentError("no use")
    if how == "later" and job.attempt == 1:
        raise RetryAfter(0.01)
    if how == "exit":
        sys.exit(3)
    if how == "divide":
        divide(1, 0)
    if how == "surrogate_message":
        raise ValueError("\udc80")
    return {"set": {1}, "nan": float("nan"), "surrogate": "\udc80", "later": "at last",
            "large": "x" * (17 << 20 if how == "large" else 0)}[how]


@task(retries=2, backoff={"initial": 0.001, "max": 0.001}, tag="declared", concurrency=1)
def flaky():
    raise ValueError(job.attempt)


@task(rate="1/h")
def seldom():
    pass


@task
def square(n):
    return n * n


@task
def total(n):
    for number in range(n):
        square.spawn(number)
    try:
        children = job.gather()
    except Exception:
        return "the end of a run was caught"
    return [children.succeeded, sum(outcome["value"] for outcome in children.outcomes())]


@task
async def total_later(n):
    for number in range(n):
        job.spawn("square", [number])
    return sum(outcome["value"] for outcome in job.gather())


@task
def spawn_unknown():
    job.spawn("sqaure", [1])


@task(retries=1, backoff={"initial": 0.001, "max": 0.001})
def resume():
    if job.last_checkpoint() is None:
        job.checkpoint({"row": 7})
        raise ValueError("half way")
    return job.last_checkpoint()


@task
def follow():
    return [outcome["value"] for outcome in job.prerequisites]


@task
def delegate():
    return add.submit(1, 2).request_id


@task
async def delegate_later():
    return (await add.asubmit(1, 2)).request_id


@task
def report_from_thread_and_program():
    thread = threading.Thread(target=contextvars.copy_context().run, args=[job.emit, "thread"])
    thread.start()
    thread.join()
    return subprocess.check_output(["jobmill", "job", "checkpoint"], text=True,
                                   env={**os.environ, **job.variables()})


@task
def fork():
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    job.emit("from the child")
    return "from the child"


@task
def write(path):
    Path(path).write_text("written")


@task
def gated(gate):
    wait_for(gate)
    return os.getpid()


@task
def gated_in_futex(gate):
    arrive(gate)
    while not os.path.exists(gate):
        threading.Event().wait(0.1)


@task
async def gated_later(gate):
    arrive(gate)
    try:
        while not os.path.exists(gate):
            await asyncio.sleep(0.2)
    except asyncio.CancelledError:
        Path(gate + "-cancelled").touch()
        raise
    return os.getpid()


@task(threads=False)
def gated_alone(gate):
    wait_for(gate)
    return [os.getpid(), threading.current_thread() is threading.main_thread()]


@task
def compute_until(gate):
    arrive(gate)
    while not os.path.exists(gate):
        sum(range(100_000))
    return os.getpid()


def misbehave(how):
    if how == "segfault":
        ctypes.string_at(0)
    elif how == "exit":
        os._exit(3)
    elif how == "loop":
        while True:
            pass
    elif how == "hold":  # one call that never lets go of the interpreter
        re.match("(a+)+$", "a" * 64 + "b")
    elif how == "sleep":
        time.sleep(1000)
    elif how == "close":
        os.closerange(3, 100)
    elif how:
        wait_for(how)


@task
def fault(how):
    misbehave(how)
    return how


@task
async def fault_later(how):
    misbehave(how)


@task
def sleep_for(seconds):
    time.sleep(seconds)


@task
async def sleep_for_later(seconds):
    await asyncio.sleep(seconds)


@task
def leak(mebibytes):
    kept.append(b"x" * (mebibytes << 20))
    return os.getpid()


class OddError(Exception):
    def __getattr__(self, name):
        return {}[name]


@task
def fail_oddly():
    raise OddError("its attributes raise")


@task(threads=False)
async def nap_alone(gate):
    arrive(gate)
    await asyncio.sleep(3600)


@task
async def block_from_a_subtask():
    async def block():
        time.sleep(3600)

    await asyncio.gather(block())


@task
async def wait_by_blocking():
    return add_later.run(1, 2)

"""What jobs cost while they wait or are stored, and what the daemon costs when there are none."""

import struct
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import Connection, Json, until

from .servers import Server, Starter, beanstalkd, call, field, gearmand, jobmill, load
from .session import MIB, Sample, Session, duration, mebibytes, whole

JOBS = 1_000_000
PAYLOAD = b"x" * 32
SETTLING_SECONDS = 3


def submit_all(server: Server, **options: Json) -> Sample:
    return load(server, method="submit", params=call("echo", **options), jobs=JOBS,
                expect='"result"', in_flight=8192, milliseconds=120_000)


def queue_in_jobmill(durable: bool) -> Sample:
    with jobmill() as server, ThreadPoolExecutor(1) as helper:
        server.control.call("pause")
        empty = server.proportional_bytes()
        filling = helper.submit(submit_all, server) if durable else helper.submit(
            load, server, jobs=JOBS, in_flight=JOBS, connections=20)
        until(lambda: server.count("queued") == JOBS, 120)
        full = server.proportional_bytes()
        server.control.call("resume")
        filling.result()
        until(lambda: server.count("succeeded") == JOBS, 120)
        time.sleep(SETTLING_SECONDS)
        return {"each": (full - empty) / JOBS, "kept": server.proportional_bytes() - empty}


def queue_in_peer(start: Starter, request: bytes, acknowledgement: bytes) -> Sample:
    with start() as server, server.connect() as client, ThreadPoolExecutor(1) as helper:
        empty = server.proportional_bytes()
        helper.submit(client.sendall, request * JOBS)
        acknowledged, tail = 0, b""
        while acknowledged < JOBS:
            received = client.recv(1 << 20)
            assert received, "the server closed the connection"
            acknowledged += (tail + received).count(acknowledgement)
            tail = (tail + received)[1 - len(acknowledgement):]
        return {"each": (server.proportional_bytes() - empty) / JOBS}


def memory(session: Session) -> None:
    """memory for each of a million queued jobs, and its return"""
    body = b"echo\0\0" + PAYLOAD
    submit_in_background = b"\0REQ" + struct.pack(">II", 18, len(body)) + body
    contenders: dict[str, Callable[[], Sample]] = {
        "Jobmill, attached": partial(queue_in_jobmill, False),
        "Jobmill, durable": partial(queue_in_jobmill, True),
        "gearmand": partial(queue_in_peer, gearmand, submit_in_background, b"\0RES\0\0\0\x08"),
        "beanstalkd": partial(queue_in_peer, beanstalkd, b"put 0 0 60 32\r\n%s\r\n" % PAYLOAD,
                              b"INSERTED"),
    }
    rows = []
    for name, contender in contenders.items():
        series = session.once(name, contender)
        ours = name.startswith("Jobmill")
        rows.append([name, whole(series["each"]),
                     mebibytes(series["kept"]) if ours else "not measured"])
        if ours:
            session.goal(f"Memory for a queued job: {name}", series["each"], most=235, unit=" B")
            session.goal(f"Memory kept after draining: {name}",
                         100 * series["kept"] / (series["each"] * JOBS), most=10, unit="%")
    session.table("A million queued 32-byte jobs", ["System", "Bytes a job", "Kept after draining"],
                  rows)


def timed(action: Callable[[], object]) -> Sample:
    start = time.monotonic()
    action()
    return {"time": time.monotonic() - start}


def query(control: Connection, method: str, expected: int, **params: Json) -> Sample:
    def ask() -> None:
        reply = control.call(method, **params)
        assert len(reply.get("jobs", [reply])) == expected, reply

    return timed(ask)


def stored(session: Session) -> None:
    """start-up, get and list with a million stored jobs"""
    # Unlike a pause, a rate limit keeps them queued across a restart.
    held = {"tasks": {"echo": {"rate": "1/s"}}}
    with jobmill(held) as server:
        def restart(settings: Json) -> Sample:
            server.daemon.stop()
            return timed(partial(server.start, settings))

        session.once("Fill", partial(submit_all, server, request_id="job-@number"))
        queued = session.compare("Start-up, queued", {"Jobmill": partial(restart, held)})["Jobmill"]
        with session.quiet_machine():
            restart({})
            until(lambda: server.count("queued") == 0, 120)
        ended = session.compare("Start-up, finished", {"Jobmill": partial(restart, {})})["Jobmill"]
        ask = partial(query, server.control)
        queries = session.compare("Queries", {
            "`get`": partial(ask, "get", 1, request_id=f"job-{JOBS // 2}"),
            "A page of `list`": partial(ask, "list", 100),
            "`list` of a state that none is in": partial(ask, "list", 0, state="failed"),
            "`list` of a tag that none has": partial(ask, "list", 0, tag="none"),
            "`list` of a task that none is of": partial(ask, "list", 0, task="sleep"),
        }, runs=5)
    startups = {"Start-up, all queued": queued, "Start-up, all finished": ended}
    session.table("A million stored jobs", ["Operation", "Time"], [
        [name, series.show("time", duration)] for name, series in {**startups, **queries}.items()])
    for name, series in startups.items():
        session.goal(f"A million stored jobs: {name.lower()}", series["time"], most=2, unit=" s")


def rest() -> Sample:
    def switches() -> int:
        return sum(field(status, "voluntary_ctxt_switches") for pid in server.family()
                   for status in Path(f"/proc/{pid}/task").glob("*/status"))

    with jobmill() as server:
        server.control.run("echo")
        time.sleep(SETTLING_SECONDS)
        before = switches()
        time.sleep(SETTLING_SECONDS)
        return {"wake_ups": switches() - before, "bytes": server.proportional_bytes()}


def idle(session: Session) -> None:
    """memory and wake-ups of a daemon with the shipped plugins and nothing to do"""
    series = session.once("Idle", rest)
    session.table("Idle", ["PSS of daemon and runners", f"Wake-ups in {SETTLING_SECONDS} s"],
                  [[mebibytes(series["bytes"]), whole(series["wake_ups"])]])
    session.goal("Idle memory", series["bytes"] / MIB, most=15, unit=" MiB")
    session.goal("Idle wake-ups", series["wake_ups"], most=0, unit="")

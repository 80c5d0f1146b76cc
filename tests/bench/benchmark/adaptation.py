"""How the pool sizes itself, seen through the socket."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import until

from .servers import Jobmill, call, jobmill_with_tasks, load
from .session import Sample, Session, duration, whole

CORES = len(os.sched_getaffinity(0))
MOST_THREADS = 500
TIMELINE_IDLE_TIMEOUT = 1
PHASES = {"sleeping": (0, 5000), "computing": (1000, 0), "idle": None}


def work(compute_us: int, sleep_us: int) -> str:
    return call("work", [compute_us, sleep_us])


def pool_stats(server: Jobmill) -> Sample:
    pools = server.control.call("stats")["pools"]
    ours = next(pool for pool in pools if pool["plugin"] == "bench_tasks")
    return {figure: ours[figure] for figure in ("threads", "running", "blocked")}


def backlog(params: str, jobs: int) -> Sample:
    with jobmill_with_tasks() as server:
        return {**load(server, params=params, jobs=jobs, in_flight=jobs), **pool_stats(server)}


def cold_start() -> Sample:
    with jobmill_with_tasks() as server:
        start = time.monotonic()
        calls = server.control.send_many(MOST_THREADS, "run", task="work", args=[0, 300_000])
        return {"seconds": max(server.control.result(sent)["value"] for sent in calls) - start}


def short_jobs(long_jobs: int) -> Sample:
    with jobmill_with_tasks() as server:
        server.daemon.connect().send_many(long_jobs, "run", task="work", args=[200_000, 0])
        until(lambda: server.count("running") >= min(long_jobs, CORES))
        return load(server, params=call("json_echo"), in_flight=1, milliseconds=700)


def keep_busy(server: Jobmill, lengths: tuple[int, int] | None) -> None:
    if lengths is None:
        time.sleep(0.7)
    else:
        load(server, params=work(*lengths), milliseconds=600, in_flight=2048 if lengths[1] else 200)


def timeline() -> list[Sample]:
    samples: list[Sample] = []
    settings = {"pool": {"idle_timeout": TIMELINE_IDLE_TIMEOUT}}
    with jobmill_with_tasks(settings) as server, ThreadPoolExecutor(1) as helper:
        start = time.monotonic()
        for phase, lengths in enumerate(PHASES.values()):
            running = helper.submit(keep_busy, server, lengths)
            while not running.done():
                samples.append({"at": time.monotonic() - start, "phase": phase,
                                **pool_stats(server)})
                time.sleep(0.01)
            running.result()
    return samples


def adaptation(session: Session) -> None:
    """computing, sleeping and mixed jobs through the socket, and threads over time"""
    # Title: what to send, how many, the ideal time of each, and the goal.
    kinds = {
        "1 ms computing": (work(1000, 0), 1000 * CORES, 1e-3 / CORES, 90),
        "5 ms sleep": (work(0, 5000), 50_000, 5e-3 / MOST_THREADS, 70),
        "0.2 ms computing, 2 ms sleep": (work(200, 2000), 4000 * CORES,
                                         max(2e-4 / CORES, 2.2e-3 / MOST_THREADS), 75),
        "0.1 ms computing under one lock": (call("convoy", [100]), 5000, 1e-4, 0),
    }
    results = session.compare("Through the socket", {
        title: partial(backlog, params, jobs) for title, (params, jobs, _, _) in kinds.items()})
    rows = []
    for title, (_, jobs, each, goal) in kinds.items():
        series = results[title]
        share = 100 * jobs * each / series["seconds"]
        rows.append([f"{jobs:,} × {title}", series.show("seconds", duration), f"{share:.0f}%",
                     whole(series["threads"])])
        if goal:
            session.goal(f"Through the socket: {title}, of the ideal", share, least=goal, unit="%")
    session.table("The pool through the socket", ["Work", "Time", "Of the ideal", "Threads"], rows)
    session.goal("Threads a core for computing jobs", results["1 ms computing"]["threads"] / CORES,
                 most=2, unit="")

    results = session.compare("Reaction", {"cold": cold_start, "alone": partial(short_jobs, 0),
                                           "beside": partial(short_jobs, 50 * CORES)})
    session.table("How fast the pool reacts", ["Measure", "Time"], [
        ["From cold to 500 sleeping jobs started", results["cold"].show("seconds", duration)],
        *([f"Short jobs {where}, {rank}", results[name].show(figure, duration)]
          for name, where in (("alone", "alone"), ("beside", "beside a backlog of 200 ms ones"))
          for figure, rank in (("p50", "median"), ("p99", "99th percentile")))])
    with session.quiet_machine():
        session.samples["Timeline"] = {"Jobmill": timeline()}

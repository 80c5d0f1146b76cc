"""The pool alone beside fixed pools, and the classic rule's experiment."""

import subprocess
from functools import partial

from .servers import call, drive, jobmill, load_fresh
from .session import Sample, Series, Session, duration, number, whole

FIXED_POOLS = {"Asio, 2": ("asio", 2), "Asio, 32": ("asio", 32), "Asio, 500": ("asio", 500),
               "oneTBB, 2": ("tbb", 2), "oneTBB, 500": ("tbb", 500)}
LONGEST_SECONDS = 12
EMPTY = "1,000,000 empty jobs"
LONG_SLEEPS = "20,000 × 5 ms sleep"
WORKLOADS: dict[str, dict[str, object]] = {
    EMPTY: {"work": "empty", "jobs": 1_000_000},
    "2,000 × 1 ms computing": {"work": "compute", "microseconds": 1000, "jobs": 2000},
    "2,000 × random writes to 1 MiB": {"work": "memory", "jobs": 2000},
    "2,000 × 5 ms sleep": {"work": "sleep", "microseconds": 5000, "jobs": 2000},
    LONG_SLEEPS: {"work": "sleep", "microseconds": 5000, "jobs": 20_000},
    "4,000 × (0.2 ms computing, 2 ms sleep)": {"work": "mixed", "jobs": 4000},
}
TRICKY_WORKLOADS: dict[str, dict[str, object]] = {
    "3,000 × 0.1 ms computing under one lock": {"work": "convoy", "jobs": 3000},
    "50,000 empty jobs, every 100th a 20 ms sleep": {"work": "rare-sleep", "jobs": 50_000},
    "2,000 × 5 ms sleep, then 2,000 × 0.5 ms computing": {"work": "changing", "jobs": 4000},
}
CLASSIC_RULES = {"N2=1, N5=1": (1, 1), "N2=5, N5=1": (5, 1), "N2=5, N5=5": (5, 5)}
CLASSIC_JOBS = (10, 100, 1000, 10_000, 50_000)


def time_fixed_pool(**options: object) -> Sample:
    """A run that is cut short counts as if it had just finished, which flatters the peer."""
    try:
        return drive("pools", LONGEST_SECONDS, **options)
    except subprocess.TimeoutExpired:
        return {"seconds": LONGEST_SECONDS, "jobs": int(str(options["jobs"]))}


def show_time(series: Series | None) -> str:
    if series is None:
        return "not run"
    return f"over {LONGEST_SECONDS}" if series["seconds"] == LONGEST_SECONDS else series.show(
        "seconds")


def time_row(session: Session, title: str, work: dict[str, object],
             fewest_threads: int) -> dict[str, Series]:
    peers = {name: partial(time_fixed_pool, pool=kind, threads=threads, **work)
             for name, (kind, threads) in FIXED_POOLS.items() if threads >= fewest_threads}
    return session.compare(title, {"Jobmill": partial(drive, "pools", **work), **peers})


def pool(session: Session) -> None:
    """the pool alone beside Asio's and oneTBB's"""
    # Two threads would need up to a minute for the rows that they are left out of.
    rows = {title: time_row(session, title, work,
                            3 if title == LONG_SLEEPS or title in TRICKY_WORKLOADS else 0)
            for title, work in {**WORKLOADS, **TRICKY_WORKLOADS}.items()}
    names = ["Jobmill", *FIXED_POOLS]
    session.table("The pool alone, in seconds", ["Work", "Jobmill's threads", *names], [
        [title, whole(row["Jobmill"]["threads"]), *(show_time(row.get(name)) for name in names)]
        for title, row in rows.items()])

    def lead(title: str, name: str) -> float:
        return rows[title][name]["seconds"] / rows[title]["Jobmill"]["seconds"]

    for title in WORKLOADS:
        least_lead = min(lead(title, name) for name in FIXED_POOLS if name in rows[title])
        session.goal(f"Pool: time against the best fixed pool, {title}", 1 / least_lead, most=1.1)
    session.goal("Pool: empty jobs against oneTBB",
                 min(lead(EMPTY, name) for name in FIXED_POOLS if "oneTBB" in name), least=2)


def classic(session: Session) -> None:
    """the classic rule on 5 ms jobs, and the job length at which batching pays"""
    settings = {name: {"pool": {"grow_when": "busy", "tasks_per_request": unit, "batch": batch,
                                "min_threads": "2x", "grow_step": "1x"}}
                for name, (unit, batch) in CLASSIC_RULES.items()}
    settings["Defaults"] = {}
    rows = {jobs: session.compare(f"{jobs} jobs", {
        name: partial(load_fresh, partial(jobmill, chosen), jobs=jobs, in_flight=jobs,
                      params=call("sleep", {"ms": 5}))
        for name, chosen in settings.items()}) for jobs in CLASSIC_JOBS}
    session.table("The classic experiment", ["Jobs of 5 ms", *settings], [
        [whole(jobs), *(series.show("seconds", duration) for series in row.values())]
        for jobs, row in rows.items()])

    lengths = {length: session.compare(f"{length} µs", {
        f"N5={batch}": partial(drive, "pools", work="compute", microseconds=length, unit=5,
                               batch=batch, jobs=300_000 // (length + 1))
        for batch in (1, 5)}) for length in (0, 1, 5, 25, 100, 1000)}
    columns = ["Job length", "Jobs/s, N5=1", "Jobs/s, N5=5", "Gain"]
    session.table("Batching computing jobs under the classic rule", columns, [
        [f"{length} µs", row["N5=1"].show("rate"), row["N5=5"].show("rate"),
         number(row["N5=5"]["rate"] / row["N5=1"]["rate"]) + "×"]
        for length, row in lengths.items()])

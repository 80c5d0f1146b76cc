"""Jobmill beside other job servers, each in the best of several set-ups."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from .servers import (Starter, beanstalkd, call, gearmand, jobmill, jobmill_with_tasks, load_fresh,
                      nats, redis)
from .session import Series, Session, duration

TRIAL_MILLISECONDS = 200
RUN_MILLISECONDS = 1000
EITHER_WAY = (0, 2)  # client and worker sleep at once, or both poll first


@dataclass
class Setup:
    start: Starter
    options: dict[str, object]
    label: str


def setups(start: Starter, label: str = "", /, **options: object) -> list[Setup]:
    """One for each combination of the options that are given as tuples."""
    varied = {name: values for name, values in options.items() if isinstance(values, tuple)}
    combinations = [dict(zip(varied, values)) for values in itertools.product(*varied.values())]
    return [Setup(start, {**options, **chosen},
                  " ".join([label, *(f"{name}={value}" for name, value in chosen.items())]).strip())
            for chosen in combinations]


def gearman_setups(**options: object) -> list[Setup]:
    return [setup for threads in (0, 1)
            for setup in setups(partial(gearmand, threads), f"-t {threads}", **options)]


def redis_setups(durable: bool, **options: object) -> list[Setup]:
    return setups(partial(redis, durable), results=("stream", "list"), **options)


def best_of(candidates: Sequence[Setup]) -> Setup:
    def rate(setup: Setup) -> float:
        sample = load_fresh(setup.start, milliseconds=TRIAL_MILLISECONDS, **setup.options)
        return 1 / sample["p50"] if "p50" in sample else sample["jobs"] / sample["seconds"]

    return candidates[0] if len(candidates) == 1 else max(candidates, key=rate)


def race(session: Session, title: str, systems: Mapping[str, list[Setup]]) -> dict[str, Series]:
    with session.quiet_machine():
        chosen = {name: best_of(candidates) for name, candidates in systems.items()}
    results = session.compare(title, {
        name: partial(load_fresh, setup.start, milliseconds=RUN_MILLISECONDS, **setup.options)
        for name, setup in chosen.items()})
    one_at_a_time = all("p50" in series.samples[0] for series in results.values())
    columns = ["Median", "99th percentile"] if one_at_a_time else ["Jobs/s"]
    session.table(title, ["System", *columns, "CPU a job", "Best set-up"], [
        [name,
         *([series.show("p50", duration), series.show("p99", duration)] if one_at_a_time
           else [series.show("rate")]),
         duration(series["cpu_each"]), chosen[name].label]
        for name, series in results.items()])
    return results


def best_rate(results: Mapping[str, Series], system: str) -> float:
    return max(series["rate"] for name, series in results.items() if name.startswith(system))


def small(session: Session) -> None:
    """32-byte jobs, 2,048 in flight, from 1, 64 and 1,000 connections"""
    depths = (256, 512, 1024)
    results = race(session, "Small jobs", {
        "Jobmill": setups(jobmill, spin=EITHER_WAY),
        "Jobmill, 64 connections": setups(jobmill, connections=64, spin=EITHER_WAY),
        "Jobmill, 1,000 connections": setups(jobmill, connections=1000, spin=EITHER_WAY),
        "Jobmill, nlohmann/json task": setups(jobmill_with_tasks, params=call("json_echo")),
        "gearmand": gearman_setups(depth=depths, spin=EITHER_WAY),
        "gearmand, `-t 1` and 64 grabs at once": setups(partial(gearmand, 1), depth=64),
        "gearmand, 64 connections": gearman_setups(connections=64, depth=depths, spin=EITHER_WAY),
        "gearmand, 1,000 connections": gearman_setups(connections=1000, depth=depths,
                                                      spin=EITHER_WAY),
        "Redis Streams": redis_setups(False, depth=depths, spin=EITHER_WAY),
        "beanstalkd": setups(beanstalkd, depth=(64, 512), spin=EITHER_WAY),
        "Core NATS (no queue)": setups(nats, spin=EITHER_WAY),
    })
    gearman = best_rate(results, "gearmand")
    for name, least in (("Jobmill", 3), ("Jobmill, nlohmann/json task", 1.5)):
        session.goal(f"Small jobs: {name} against gearmand's best", results[name]["rate"] / gearman,
                     least=least)
    for many in ("64 connections", "1,000 connections"):
        session.goal(f"Small jobs from {many} against gearmand with as many",
                     results[f"Jobmill, {many}"]["rate"] / results[f"gearmand, {many}"]["rate"],
                     least=2.5)


def latency(session: Session) -> None:
    """the round trip of one job at a time"""
    alone = {"in_flight": 1, "spin": (1, 2)}
    results = race(session, "Round trip", {
        "Jobmill": setups(jobmill, in_flight=1, spin=(0, 1)),
        "Jobmill, client never polls": setups(jobmill, in_flight=1),
        "gearmand": gearman_setups(depth=1, **alone),
        "Redis Streams": redis_setups(False, **alone),
        "Redis Streams, client and worker never poll": redis_setups(False, in_flight=1),
        "beanstalkd": setups(beanstalkd, depth=1, **alone),
        "Core NATS (no queue)": setups(nats, **alone),
    })
    session.goal("Round trip against beanstalkd's",
                 results["Jobmill"]["p50"] / results["beanstalkd"]["p50"], most=0.4)


def large(session: Session) -> None:
    """jobs of 64 kB and of 8 MiB"""
    sized = {"bytes": 64_000, "in_flight": (16, 64, 256)}
    results = race(session, "64 kB jobs", {
        "Jobmill": setups(jobmill, spin=EITHER_WAY, **sized),
        "Jobmill, nlohmann/json task": setups(jobmill_with_tasks, params=call("json_echo"),
                                              bytes=64_000, in_flight=64),
        "gearmand": gearman_setups(spin=EITHER_WAY, **sized),
    })
    session.goal("64 kB jobs against gearmand",
                 results["Jobmill"]["rate"] / results["gearmand"]["rate"], least=2)
    huge = {"bytes": 8 << 20, "in_flight": (2, 4)}
    results = race(session, "8 MiB jobs", {"Jobmill": setups(jobmill, **huge),
                                           "gearmand": gearman_setups(**huge)})
    session.goal("8 MiB jobs against gearmand",
                 results["Jobmill"]["rate"] / results["gearmand"]["rate"], least=2)


def durable(session: Session) -> None:
    """jobs that are synced to disk before they are acknowledged"""
    def systems(in_flight: int, depths: tuple[int, ...]) -> dict[str, list[Setup]]:
        return {
            "Jobmill": setups(jobmill, params=call("echo", durable=True), in_flight=in_flight),
            "Redis Streams": redis_setups(True, in_flight=in_flight, depth=depths),
            "Redis Streams, results kept in a stream": setups(
                partial(redis, True), in_flight=in_flight, depth=depths),
            "beanstalkd": setups(partial(beanstalkd, True), in_flight=min(in_flight, 256),
                                 depth=min(in_flight, 64)),
        }

    chosen_ids = {f"Jobmill, {kind}": setups(jobmill, params=call("echo", durable=True,
                                                                  request_id=blank))
                  for kind, blank in (("rising ids", "@rising"), ("random UUIDs", "@uuid"))}
    results = race(session, "Durable jobs", {**chosen_ids, **systems(2048, (512, 1024, 2048))})
    for name, least in (("Jobmill, random UUIDs", 2), ("Jobmill, rising ids", 2.5), ("Jobmill", 3)):
        session.goal(f"Durable jobs: {name} against Redis Streams with `appendfsync always`",
                     results[name]["rate"] / best_rate(results, "Redis"), least=least)
    alone = race(session, "Durable round trip", systems(1, (1,)))
    quickest = min(series["p50"] for name, series in alone.items() if name.startswith("Redis"))
    session.goal("One durable job against Redis Streams' time", alone["Jobmill"]["p50"] / quickest,
                 most=1)

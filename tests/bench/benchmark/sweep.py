"""Every feature under load, to show what costs more than it should."""

from collections.abc import Mapping
from functools import partial

from harness import BUILD

from .servers import call, jobmill, jobmill_with_tasks, load, load_fresh
from .session import Contender, Sample, Session, duration, number

MILLISECONDS = 400
PLUGINS = 8
SIZES = {"32 B": 32, "1 KiB": 1 << 10, "64 KiB": 1 << 16, "1 MiB": 1 << 20, "8 MiB": 1 << 23}


def run(settings: object = None, driver: str = "load", **options: object) -> Contender:
    return partial(load_fresh, partial(jobmill_with_tasks, settings), driver,
                   milliseconds=MILLISECONDS, **options)


def many_plugins() -> Sample:
    """Copies of the echo plugin, each with the task's name rewritten."""
    echo = (BUILD / "plugins/echo.so").read_bytes()
    copies = {f"copy{index}": echo.replace(b"echo", b"ech%d" % index) for index in range(PLUGINS)}
    return load_fresh(partial(jobmill, None, copies), params=call("ech@digit"),
                      milliseconds=MILLISECONDS)


def streamed(count: int, **options: object) -> Sample:
    sample = run(params=call("stream", {"count": count}, **options), in_flight=8)()
    assert sample["outputs"] == count * sample["jobs"], "output was lost"
    return {**sample, "jobs": sample["outputs"]}


def stepped(steps: int) -> Sample:
    sample = run(params=call("steps", {"steps": steps}), in_flight=64)()
    return {**sample, "jobs": steps * sample["jobs"]}


def dependent(prerequisite: str, root_finished: bool) -> Sample:
    with jobmill() as server:
        if root_finished:
            server.control.run("echo", request_id="job-0", durable=True)
        else:
            server.control.submit("echo", request_id="job-0", delay=0.02)
        return load(server, milliseconds=MILLISECONDS, params=call(
            "echo", request_id="job-@number", after=[prerequisite], durable=True))


def show(session: Session, title: str, heading: str, cases: Mapping[str, Contender],
         goals: Mapping[str, float] | None = None) -> None:
    """A goal is the least share of the rate of the case "None"."""
    results = session.compare(title, cases)
    session.table(title, [heading, "A second", "CPU each"], [
        [name, series.show("rate"), duration(series["cpu_each"])]
        for name, series in results.items()])
    for name, least in (goals or {}).items():
        session.goal(f"{title}: {name} against none",
                     results[name]["rate"] / results["None"]["rate"], least=least)


def sweep(session: Session) -> None:
    """connections, jobs in flight, sizes, and the C++ client"""
    show(session, "Jobs by connections", "Connections", {
        f"{count:,}": run(connections=count) for count in (1, 8, 64, 1000)})
    show(session, "Jobs by number in flight", "In flight", {
        f"{count:,}": run(in_flight=count) for count in (1, 8, 64, 512, 2048, 20_480)})
    show(session, "Jobs through the C++ client", "In flight", {
        f"{count:,}": run(driver="client", in_flight=count) for count in (1, 64, 2048)})
    sizes = session.compare("Jobs by size", {
        name: run(bytes=size, in_flight=max(2, min(2048, (1 << 22) // size)))
        for name, size in SIZES.items()})
    session.table("Jobs by size", ["Size", "A second", "MB/s each way", "CPU each"], [
        [name, series.show("rate"), number(series["rate"] * SIZES[name] / 1e6),
         duration(series["cpu_each"])] for name, series in sizes.items()])


def features(session: Session) -> None:
    """plugins, output, steps, priorities, limits, callbacks, dependencies and request_ids"""
    def limited(**limit: object) -> Contender:
        return run({"tasks": {"echo": limit}})

    show(session, "Attached jobs by feature", "Feature", {
        "None": run(),
        f"{PLUGINS} plugins in turn": many_plugins,
        "Random `request_id`s": run(params=call("echo", request_id="@random")),
        "8 priorities": run(params=call("echo", priority="#@digit")),
        "`timeout`": run(params=call("echo", timeout=60)),
        "`delay` of 1 ms": run(params=call("echo", delay=0.001)),
        "`concurrency: 64`": limited(concurrency=64),
        "`rate` that is never reached": limited(rate="100000000/s"),
        "Pieces of output": partial(streamed, 1000),
        "Steps": partial(stepped, 100),
        "100,000 jobs in a `resume_after` of 0.2 s": run(
            params=call("steps", {"steps": 2, "pause_us": 200_000}), in_flight=100_000,
            jobs=100_000),
    }, {f"{PLUGINS} plugins in turn": 0.8})
    show(session, "Durable jobs by feature", "Feature", {
        "None": run(params=call("echo", durable=True)),
        "`submit` alone": run(method="submit", params=call("echo"), expect='"result"'),
        "Random `request_id`s": run(params=call("echo", durable=True, request_id="@random")),
        "`unique_key`": run(params=call("echo", durable=True, unique_key="@random")),
        "`on_success` (parents)": run(
            params=call("echo", durable=True, on_success={"task": "echo"})),
        "`after` one finished job": partial(dependent, "job-0", True),
        "`after` the job before": partial(dependent, "job-@previous", False),
        "Pieces of stored output": partial(streamed, 1000, durable=True),
    }, {"`on_success` (parents)": 0.4, "`after` one finished job": 0.5})

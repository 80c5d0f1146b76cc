"""What keys and children cost."""

import time
from functools import partial

from harness import Json

from .servers import call, jobmill, jobmill_with_tasks, load
from .session import Sample, Session, duration, mebibytes

JOBS = 1_000_000
TREES = {"100 wide, 3 deep": (100, 3), "One parent": (JOBS, 1), "10 wide, 6 deep": (10, 6)}


def keyed(per_key: Json, **options: Json) -> Sample:
    with jobmill({"tasks": {"echo": {"per_key": per_key}}}) as server:
        return load(server, jobs=JOBS, params=call("echo", **options))


def tree(width: int, depth: int, durable: bool) -> Sample:
    jobs = sum(width**level for level in range(depth + 1))
    with jobmill_with_tasks({"tasks": {"tree": {"rerun": True}}}) as server:
        start = time.monotonic()
        outcome = server.control.run("tree", {"width": width, "depth": depth}, durable=durable)
        seconds = time.monotonic() - start
        assert outcome.get("value") == jobs, outcome
        return {"jobs": jobs, "seconds": seconds, "peak": server.peak_bytes()}


def report_keys(session: Session, kind: str, **options: Json) -> None:
    title = f"A million {kind} jobs"
    each = {"key": "key-@number", **options}
    results = session.compare(title, {
        "None": partial(keyed, {}, **options),
        "One for each job": partial(keyed, {}, **each),
        "The same, `ordered`": partial(keyed, {"ordered": True}, **each),
        "The same, `rate: 10/s`": partial(keyed, {"rate": "10/s"}, **each)})
    session.table(title, ["Keys", "A second", "CPU each"], [
        [name, series.show("rate"), duration(series["cpu_each"])]
        for name, series in results.items()])
    session.goal(f"A million keys against none, {kind}",
                 results["One for each job"]["rate"] / results["None"]["rate"], least=0.5)


def report_trees(session: Session, kind: str) -> None:
    title = f"A tree of about a million {kind} jobs"
    results = session.compare(title, {
        name: partial(tree, *shape, kind == "durable") for name, shape in TREES.items()})
    session.table(title, ["Shape", "A second", "Peak memory"], [
        [name, series.show("rate"), mebibytes(series["peak"])] for name, series in results.items()])
    if kind == "durable":
        for name, series in results.items():
            session.goal(f"A durable tree: {name.lower()}", series["rate"], least=1e5, unit="/s")


def flow(session: Session) -> None:
    """a million keys, and trees of a million jobs"""
    report_keys(session, "attached")
    report_keys(session, "durable", durable=True)
    report_trees(session, "durable")
    report_trees(session, "attached")

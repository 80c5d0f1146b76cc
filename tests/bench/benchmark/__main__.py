"""Runs the chosen suites, and writes their tables, goals and pictures."""

import argparse
import platform
import re
import resource
import sys
import traceback
from pathlib import Path

from harness import BUILD, ROOT

from .adaptation import CORES, adaptation
from .backlog import backlog
from .cluster import cluster
from .fairness import fairness
from .flow import flow
from .interfaces import interfaces
from .loads import LOADS
from .memory import idle, memory, stored
from .peers import durable, large, latency, small
from .plots import draw_all
from .pools import classic, pool
from .python import python
from .recovery import recovery
from .session import Session, load_record, markdown_table
from .shape_list import DESCRIPTIONS, SHAPES
from .shapes import shapes
from .shell import commands, lines
from .sweep import features, sweep
from .web import dashboard, http

SUITES = {suite.__name__: suite for suite in (
    small, latency, large, durable, pool, classic, adaptation, shapes, memory, stored, idle,
    commands, lines, sweep, features, flow, recovery, cluster, backlog, fairness, python, http,
    dashboard, interfaces)}
GOAL_COLUMNS = ("Goal", "Target", "Measured", "Verdict")


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"  {name:12}{suite.__doc__}\n" for name, suite in SUITES.items())
    loads = "".join(f"  {name:12}{load.__doc__}\n" for name, load in LOADS.items())
    kinds = "".join(f"  {name:17}{text}\n" for name, text in DESCRIPTIONS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Times Jobmill beside its peers. JOBMILL_BUILD names a finished build to use.",
        epilog=f"suites:\n{listing}\nloads:\n{loads}\nshapes:\n{kinds}")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--scale", type=float, default=1, metavar="SHARE",
                        help="the share of their size for backlog, fairness and shapes (default 1)")
    parser.add_argument("--load", action="append", choices=LOADS, default=[], metavar="LOAD",
                        help="run fairness beside this load only; may be repeated")
    parser.add_argument("--shape", action="append", choices=SHAPES, default=[], metavar="SHAPE",
                        help="run shapes on this one only; may be repeated")
    parser.add_argument("--no-sweep", action="store_true",
                        help="run shapes with default settings only, and no fixed sizes")
    parser.add_argument("--results", type=Path, default=BUILD / "bench-results", metavar="FOLDER",
                        help="where to keep SUITE.json, results.md and the pictures")
    parser.add_argument("--update-docs", action="store_true", help="draw into docs/images")
    parser.add_argument("--lock", type=Path, metavar="FILE",
                        help="flock this while timing, to take turns on a shared machine")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; there are {', '.join(SUITES)}")
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more")
    if not 0.001 <= arguments.scale <= 10:
        parser.error("--scale must be from 0.001 to 10")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{CORES} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}")


def write_summary(results: Path) -> None:
    """Covers the last results of every suite, also of those that did not run just now."""
    paths = [results / f"{name}.json" for name in SUITES]
    records = [load_record(path) for path in paths if path.exists()]
    machines = "; ".join(sorted({record["machine"] for record in records}))
    goals = markdown_table(GOAL_COLUMNS, [goal for record in records for goal in record["goals"]])
    (results / "results.md").write_text(
        f"# Benchmark results\n\n{machines}. Medians, ± half the range of the runs.\n\n"
        f"### Goals\n\n{goals}\n" + "".join(record["tables"] for record in records))


def main() -> int:
    arguments = parse_arguments()
    arguments.results.mkdir(parents=True, exist_ok=True)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    goals, broken = [], []
    for name in arguments.suites or SUITES:
        session = Session(arguments.runs, arguments.lock, arguments.scale, arguments.load,
                          arguments.shape, sweeps=not arguments.no_sweep)
        path = arguments.results / f"{name}.json"
        path.unlink(missing_ok=True)
        try:
            SUITES[name](session)
        except Exception:
            traceback.print_exc()
            broken.append(name)
            continue
        session.save(path, describe_machine())
        goals += session.goals
    write_summary(arguments.results)
    draw_all(arguments.results,
             ROOT / "docs/images" if arguments.update_docs else arguments.results)
    if goals:
        print(f"### Goals\n\n{markdown_table(GOAL_COLUMNS, goals)}")
    print(f"Results are in {arguments.results}")
    if broken:
        print(f"These suites failed: {', '.join(broken)}", file=sys.stderr)
    return 1 if broken else 0


sys.exit(main())

"""How long one user's calls take while another does their worst."""

import os
import sys
import traceback

from .loads import LOADS
from .servers import QUEUE_BYTES
from .session import MIB, Sample, Session, duration, mebibytes, whole
from .stage import METHODS

FIGURES = ("p50", "p99", "max")


def measure(session: Session, name: str) -> list[str]:
    """Sets the load's goals, and gives its row of the table."""
    sample: Sample = {}
    with session.quiet_machine():
        work = LOADS[name](session, sample)
    session.samples[name] = {"Jobmill": [sample]}
    unserved = sum(sample[f"{method}_unserved"] for method in METHODS)
    session.goal(f"Beside `{name}`: the slower 99th percentile",
                 1000 * max(sample[f"{method}_p99"] for method in METHODS), most=50, unit=" ms")
    session.goal(f"Beside `{name}`: calls not served", unserved, most=0, unit="")
    session.goal(f"Under `{name}`: peak memory", sample["peak"] / MIB,
                 most=QUEUE_BYTES / MIB + 100, unit=" MiB")
    times = [duration(sample[f"{method}_{figure}"]) for method in METHODS for figure in FIGURES]
    return [f"`{name}`", *times, whole(unserved), mebibytes(sample["peak"]), work]


def fairness(session: Session) -> None:
    """another user's `run` and `submit` beside each of the loads below (needs root)"""
    if os.geteuid() != 0:
        print("fairness is skipped: only root can act as other users", file=sys.stderr)
        return
    rows, broken = [], []
    for name in session.loads or LOADS:
        try:
            rows.append(measure(session, name))
        except Exception:  # the other loads are still worth their minutes
            traceback.print_exc()
            broken.append(name)
    columns = [f"`{method}` {figure}" for method in METHODS for figure in FIGURES]
    size = "" if session.scale == 1 else f", at {session.scale:g} of its size"
    session.table(f"Beside another user's load{size}",
                  ["Load", *columns, "Not served", "Peak memory", "The load did"], rows)
    assert not broken, f"these loads failed: {', '.join(broken)}"

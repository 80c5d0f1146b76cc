"""The command line beside the tools that people use from a shell."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping
from functools import partial

from harness import BUILD

from .adaptation import CORES
from .servers import LOOPBACK, background, gearmand, jobmill, scratch
from .session import Sample, Session, duration, number

CALLS = 200
COMMANDS = 2000
LINES = 10_000_000


def shell(environment: Mapping[str, str], script: str, jobs: int, output: str) -> Sample:
    start = time.monotonic()
    printed = subprocess.check_output(["bash", "-e", "-o", "pipefail", "-c", script], text=True,
                                      env=environment, stdin=subprocess.DEVNULL, timeout=300)
    seconds = time.monotonic() - start
    assert printed.split() == output.split(), f"{script} printed {printed[:200]!r}"
    return {"seconds": seconds, "jobs": jobs, "each": seconds / jobs}


def repeated(environment: Mapping[str, str], command: str, output: str) -> Sample:
    script = f"for _ in {{1..{CALLS}}}; do {command}; done"
    return shell(environment, script, CALLS, f"{output}\n" * CALLS)


def single_calls(session: Session) -> None:
    with jobmill() as ours, gearmand() as server, scratch() as folder:
        gearman = ["gearman", "-h", LOOPBACK, "-p", server.address, "-f", "echo"]
        # An installed copy, like the peers: a file fresh from the linker is slower to map.
        shutil.copy(BUILD / "bin/jobmill", folder)
        environment = {**ours.daemon.environment, "PATH": f"{folder}:{os.environ['PATH']}",
                       "TS_SOCKET": str(folder / "tsp.sock"), "TS_MAXFINISHED": "10"}
        calls = {
            "`jobmill run echo`": ("jobmill run echo --args 7", "7"),
            "`gearman`": (shlex.join([*gearman, "7"]) + "; echo", "7"),
            "`jobmill exec -- true`": ("jobmill exec -- true", ""),
            "`tsp -n -f true`": ("tsp -n -f true", ""),
        }
        try:
            with background(BUILD / "bench/load", "system=gearman", f"address={server.address}",
                            "only_work=1", "depth=1"):
                results = session.compare("One call", {
                    name: partial(repeated, environment, *call) for name, call in calls.items()})
        finally:
            subprocess.run(["tsp", "-K"], env=environment)
    session.table("One call from a shell", ["Command", "Time"],
                  [[name, series.show("each", duration)] for name, series in results.items()])
    run, gearman_call, execute, spooler = (series["each"] for series in results.values())
    session.goal("`jobmill run echo`, time against `gearman`", run / gearman_call, most=0.5)
    session.goal("`jobmill exec -- true`, time against `tsp`", execute / spooler, most=1)


def many_commands(session: Session) -> None:
    tools = {"`jobmill map`": "jobmill map -q -- /bin/echo {}",
             "`xargs`": f"xargs -n 1 -P {CORES} /bin/echo",
             "GNU parallel": f"parallel --will-cite -j {CORES} /bin/echo"}
    numbers = " ".join(map(str, range(1, COMMANDS + 1)))
    with jobmill() as ours:
        results = session.compare("Commands", {
            name: partial(shell, ours.daemon.environment, f"seq {COMMANDS} | {tool} | sort -n",
                          COMMANDS, numbers) for name, tool in tools.items()})
    session.table(f"{COMMANDS:,} commands", ["Tool", "Time"],
                  [[name, series.show("seconds", duration)] for name, series in results.items()])
    mapped, xargs, parallel = (series["seconds"] for series in results.values())
    session.goal("`jobmill map` of commands against GNU parallel", parallel / mapped, least=4)
    session.goal("`jobmill map` of commands, time against `xargs`", mapped / xargs, most=1.1)


def commands(session: Session) -> None:
    """single calls beside gearman and tsp, and many commands beside xargs and GNU parallel"""
    single_calls(session)
    many_commands(session)


def map_lines(flags: str, count: int) -> Sample:
    with jobmill() as server, scratch() as folder:
        peak = folder / "peak"
        script = (f"seq {count} | /usr/bin/time -f %M -o {peak} jobmill map -q echo {flags}"
                  " | grep -c succeeded")
        sample = shell(server.daemon.environment, script, count, str(count))
        return {**sample, "bytes": 1024 * int(peak.read_text())}


def lines(session: Session) -> None:
    """jobmill map over ten million lines"""
    cases = {f"{count:,} lines {flags}".strip(): partial(map_lines, flags, count)
             for flags, count in (("", LINES // 10), ("--ordered", LINES // 10), ("", LINES))}
    session.table("`jobmill map echo`", ["Input", "Lines/s", "Peak memory of the command"], [
        [name, series.show("rate"), f"{number(series['bytes'] / (1 << 20))} MiB"]
        for name, series in session.compare("Lines", cases, runs=1).items()])

"""How soon service resumes after a runner dies, and how long a large cancel takes."""

import os
import signal
import time

from .servers import jobmill
from .session import Sample, Session, duration

CANCELLED = 50_000


def kill_and_run() -> Sample:
    with jobmill() as server:
        server.control.run("echo")
        runner = server.control.runner_pid("echo")
        start = time.monotonic()
        os.kill(runner, signal.SIGSEGV)
        while server.control.runner_pid("echo") in (0, runner):
            assert time.monotonic() - start < 10, "no new runner came"
        assert server.control.run("echo")["state"] == "succeeded"
        return {"seconds": time.monotonic() - start}


def cancel_many() -> Sample:
    with jobmill() as server:
        control = server.control
        control.call("pause")
        control.result(control.send_many(CANCELLED, "submit", task="echo", tag="t")[-1])
        start = time.monotonic()
        assert control.call("cancel", tag="t") == {"count": CANCELLED}
        return {"seconds": time.monotonic() - start}


def recovery(session: Session) -> None:
    """the time to the next job after a crash, and to cancel 50,000 durable jobs"""
    crash, cancel = "From a runner's crash to the next job's end", f"Cancel {CANCELLED:,} jobs"
    results = session.compare("Recovery", {crash: kill_and_run, cancel: cancel_many})
    session.table("Recovery", ["Event", "Time"],
                  [[name, series.show("seconds", duration)] for name, series in results.items()])
    session.goal(crash, results[crash]["seconds"] * 1000, most=100, unit=" ms")
    session.goal(cancel, results[cancel]["seconds"], most=1, unit=" s")

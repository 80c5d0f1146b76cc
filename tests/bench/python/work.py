"""The work of the Python benchmarks, which Jobmill and Celery both run."""

import time


def compute(seconds: float) -> None:
    """Holds the interpreter for this much CPU time."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def add(a: int, b: int) -> int:
    return a + b


def sleeps() -> None:
    time.sleep(0.05)


def computes() -> None:
    compute(0.0026)


def mixed() -> None:
    compute(0.0005)
    time.sleep(0.02)

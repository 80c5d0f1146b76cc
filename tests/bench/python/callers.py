"""Times submits that are made one at a time."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def from_threads(threads: int, jobs: int, submit: Callable[[int, int], object]) -> float:
    def submit_many(count: int) -> None:
        for number in range(count):
            submit(number, 1)

    with ThreadPoolExecutor(threads) as executor:
        list(executor.map(submit_many, [20] * threads))  # to connect
        start = time.monotonic()
        list(executor.map(submit_many, [jobs // threads] * threads))
        return time.monotonic() - start


def report(jobs: int, seconds: float) -> None:
    print(json.dumps({"jobs": jobs, "seconds": seconds}))

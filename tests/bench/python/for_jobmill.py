"""The tasks, and as a program the callers, whose figures it prints."""

import asyncio
import sys
import time

import callers
import work

from jobmill import Client, task

add = task(work.add)
sleeps = task(work.sleeps)
computes = task(work.computes)
mixed = task(work.mixed)


@task
async def awaits() -> None:
    await asyncio.sleep(0.05)


def map_durable(jobs: int) -> float:
    start = time.monotonic()
    values = Client().map("add", ([number, 1] for number in range(jobs)), durable=True)
    seconds = time.monotonic() - start
    assert values == list(range(1, jobs + 1))
    return seconds


if __name__ == "__main__":
    count = int(sys.argv[2])
    if sys.argv[1] == "map":
        callers.report(count, map_durable(count))
    else:
        callers.report(count, callers.from_threads(int(sys.argv[1]), count, add.submit))

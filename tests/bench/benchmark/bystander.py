"""Times the calls of a user who has nothing to do with the load."""

import math
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection as Pipe

from harness import Connection, Refused

from .servers import forked
from .session import Sample

PERIOD = 0.025
PATIENCE = 30


def is_served(client: Connection, method: str) -> bool:
    try:
        state = client.call(method, task="echo", args="hello")["state"]
    except Refused:
        return False
    return bool(state == "succeeded" if method == "run" else state != "failed")


def call_until_told(client: Connection, method: str, parent: Pipe) -> None:
    """Each call is timed from when it was due, so a pause counts for every call that it delays."""
    client.socket.settimeout(PATIENCE)
    waits, unserved = [], 0
    parent.send("ready")
    due = time.monotonic()
    while not parent.poll():
        time.sleep(max(due - time.monotonic(), 0))
        try:
            unserved += not is_served(client, method)
        except OSError:
            unserved += 1
            break
        waits.append(time.monotonic() - due)
        due += PERIOD
    end = time.monotonic()
    while due < end:  # these were never sent, and have waited at least this long
        waits.append(end - due)
        due += PERIOD
    parent.send((sorted(waits), unserved))


@contextmanager
def bystander(client: Connection, method: str, sample: Sample) -> Iterator[None]:
    """Calls `method` meanwhile, from a process of its own, and adds the figures to `sample`."""
    ours, theirs = multiprocessing.Pipe()
    with forked(partial(call_until_told, client, method, theirs)):
        theirs.close()
        ours.recv()
        yield
        if not ours.poll():  # else it has given up already
            ours.send("stop")
        waits, sample[f"{method}_unserved"] = ours.recv()
    for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1)):
        sample[f"{method}_{name}"] = waits[math.ceil(share * len(waits)) - 1]

"""Times short jobs beside a backlog, from a process of its own."""

import json
import math
import multiprocessing
import select
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from multiprocessing.connection import Connection as Pipe

from harness import Connection, Json

from .servers import forked
from .session import Sample

PERIOD = 0.02
PATIENCE = 10  # also the wait that is counted for a job that fails or is never answered


@dataclass
class Caller:
    """Sends without waiting for earlier replies, so a pause counts for every job that it delays."""

    client: Connection
    job: Json
    sent_at: dict[int, float] = field(default_factory=dict)  # of the calls that have no reply yet
    printed: dict[int, float] = field(default_factory=dict)  # by their commands
    waits: list[float] = field(default_factory=list)
    unread: bytes = b""

    def fileno(self) -> int:
        return self.client.socket.fileno()

    def send(self) -> None:
        now = time.monotonic()
        self.sent_at[self.client.send("run", **self.job)] = now

    def receive(self) -> None:
        data = self.client.socket.recv(1 << 16)
        if not data:
            raise ConnectionError("the daemon closed the connection")
        *lines, self.unread = (self.unread + data).split(b"\n")
        for reply in map(json.loads, lines):
            if reply.get("method") == "output":
                self.printed[reply["params"]["id"]] = float(reply["params"]["data"]["stdout"])
            if "method" not in reply:
                self.waits.append(self.wait_of(reply))

    def wait_of(self, reply: Json) -> float:
        """A task returns the time at which it started, and a command prints it."""
        sent_at = self.sent_at.pop(reply["id"])
        outcome = reply.get("result", {})
        if outcome.get("state") != "succeeded":
            return PATIENCE
        return float(self.printed.pop(reply["id"], outcome["value"])) - sent_at


def receive_for(seconds: float, callers: Sequence[Caller]) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for caller in select.select(callers, [], [], left)[0]:
            caller.receive()


def send_until_told(callers: Sequence[Caller], parent: Pipe) -> None:
    """The callers take turns, so that their jobs do not queue for each other."""
    parent.send("ready")
    for turn, caller in enumerate(cycle(callers)):
        if turn >= len(callers) and parent.poll():
            break
        caller.send()
        receive_for(PERIOD / len(callers), callers)
    end = time.monotonic() + PATIENCE
    while any(caller.sent_at for caller in callers) and time.monotonic() < end:
        receive_for(PERIOD, callers)
    parent.send([sorted(caller.waits + [PATIENCE] * len(caller.sent_at)) for caller in callers])


@contextmanager
def short_jobs(callers: Mapping[str, Caller], sample: Sample) -> Iterator[None]:
    """The callers send while this is entered. It forks, so enter it before starting a thread."""
    ours, theirs = multiprocessing.Pipe()
    with forked(partial(send_until_told, list(callers.values()), theirs)):
        theirs.close()
        ours.recv()
        yield
        ours.send("stop")
        for name, waits in zip(callers, ours.recv()):
            for rank, share in (("p50", 0.5), ("p99", 0.99)):
                sample[f"{name} {rank}"] = waits[math.ceil(share * len(waits)) - 1]

"""Sends ready-made calls as fast as the daemon takes them, at little cost in CPU."""

import json
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from harness import DEADLINE, Connection, Json

IN_FLIGHT = 8192
BATCH_BYTES = 1 << 18
# All calls have one id, so that their replies can be counted without being parsed.
RESULT = b'"id":0,"result":'
REFUSAL = re.compile(rb'"id":0,"error":(.*)}\n')


def line(method: str, **params: Json) -> bytes:
    call = {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}
    return json.dumps(call, separators=(",", ":")).encode() + b"\n"


class Flood:
    """Runs on two threads while it is entered. Leaving it ends the connection.

    Calls may wait for room, but may be refused only for a reason in `tolerated`.
    """

    def __init__(self, connection: Connection, lines: Iterable[bytes], in_flight: int = IN_FLIGHT,
                 tolerated: tuple[str, ...] = ()) -> None:
        self.socket = connection.socket
        self.socket.settimeout(None)
        self.in_flight = in_flight
        self.tolerated = tolerated
        self.threads = [threading.Thread(target=self.send, args=[iter(lines)]),
                        threading.Thread(target=self.receive)]
        self.changed = threading.Condition()  # guards all below
        self.sent = 0
        self.results = 0
        self.refusals = 0
        self.all_sent = False
        self.ended = False
        self.fault: str | None = None

    def __enter__(self) -> "Flood":
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end(None)
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        for thread in self.threads:
            thread.join()
        assert self.fault is None, self.fault

    @property
    def unanswered(self) -> int:
        return self.sent - self.results - self.refusals

    def is_over(self) -> bool:
        with self.changed:
            return self.ended or (self.all_sent and self.unanswered == 0)

    def finish(self) -> None:
        """Waits for every reply, for as long as some keep coming."""
        last_results, last_progress = 0, time.monotonic()
        while not self.is_over():
            time.sleep(0.01)
            if self.results > last_results:
                last_results, last_progress = self.results, time.monotonic()
            assert time.monotonic() < last_progress + DEADLINE, f"stuck after {self.results} calls"

    def end(self, fault: str | None) -> None:
        with self.changed:
            if not self.ended:
                self.ended, self.fault = True, fault
            self.changed.notify()

    def send(self, lines: Iterator[bytes]) -> None:
        for first in lines:
            with self.changed:
                self.changed.wait_for(lambda: self.ended or self.unanswered < self.in_flight)
                if self.ended:
                    return
                more = min(self.in_flight - self.unanswered - 1, BATCH_BYTES // len(first))
                batch = [first, *islice(lines, more)]
                self.sent += len(batch)
            try:
                self.socket.sendall(b"".join(batch))
            except OSError as error:
                return self.end(f"cannot send: {error}")
        with self.changed:
            self.all_sent = True

    def receive(self) -> None:
        rest = b""
        with suppress(OSError):
            while received := self.socket.recv(BATCH_BYTES):
                whole, newline, rest = (rest + received).rpartition(b"\n")
                self.count(whole + newline)
        self.end("the daemon closed the connection")

    def count(self, replies: bytes) -> None:
        refusals = REFUSAL.findall(replies)
        for refusal in set(refusals):
            if json.loads(refusal).get("data", {}).get("reason") not in self.tolerated:
                self.end(f"a call was refused: {refusal.decode()}")
        with self.changed:
            self.results += replies.count(RESULT)
            self.refusals += len(refusals)
            self.changed.notify()


def send_all(connection: Connection, lines: Iterable[bytes]) -> None:
    with Flood(connection, lines) as flood:
        flood.finish()

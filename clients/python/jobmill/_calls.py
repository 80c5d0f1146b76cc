"""Calls and their replies, with no I/O. Both clients are built on these."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, Optional

from . import _json
from ._errors import Disconnected, Error, JobFailed, refusal, refusal_from
from ._options import to_protocol

Listener = Optional[Callable[[Any], object]]

LONGEST_LINE = 16 << 20

# Seconds. A connection that lasted so long starts the client's patience afresh.
HEALTHY_AFTER = 1.0

# How much longer than its own timeout a wait gives the daemon to answer.
TIME_TO_ANSWER = 1.0

# Calls from an iterator are sent after so long, however slowly it gives more.
TIME_TO_GATHER = 0.005

# A client that has never reached its daemon may have the wrong address, and says so sooner.
FIRST_PATIENCE = 3.0

# A daemon that is asked one of these twice does as if it had been asked once.
_REPEATABLE = frozenset(["wait", "get", "list", "tasks", "stats", "schedules", "schedules.set"])


class _Ids:
    """Unique request_ids. They rise, since the daemon stores such ids fastest."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._origin = os.urandom(8).hex()
        self._count = itertools.count()

    def next(self) -> str:
        return f"{time.time_ns() >> 20:011x}-{self._origin}-{next(self._count):08x}"


ids = _Ids()
os.register_at_fork(after_in_child=ids.renew)


class Call:
    """One call of a method, which may be sent several times."""

    __slots__ = ("_tail", "_last_seq", "is_repeatable", "on_output", "on_progress")

    def __init__(self, method: str, params: str, is_repeatable: bool) -> None:
        """`method` and `params` are JSON."""
        self._tail = _json.to_wire(f',"method":{method},"params":{params}}}\n')
        if len(self._tail) > LONGEST_LINE - 64:
            raise refusal(f"a call may have 16 MiB, and not {len(self._tail)} bytes", "too_large")
        self._last_seq = 0
        self.is_repeatable = is_repeatable
        self.on_output: Listener = None
        self.on_progress: Listener = None

    def __len__(self) -> int:
        return len(self._tail)

    def line(self, number: int) -> bytes:
        return b'{"jsonrpc":"2.0","id":%d%b' % (number, self._tail)

    def notify(self, method: str, params: dict[str, Any]) -> None:
        # A job that is joined again repeats its stored output.
        if method == "output" and self.on_output and params["seq"] > self._last_seq:
            self._last_seq = params["seq"]
            self.on_output(params["data"])
        elif method == "progress" and self.on_progress:
            self.on_progress(params)

    def outlives(self, reply: dict[str, Any]) -> bool:
        """Whether this reply only says that the call is to be made to the next daemon."""
        if "error" not in reply or not self.is_repeatable:
            return False
        return bool(reply["error"].get("data", {}).get("reason") == "shutting_down")


class JobCalls:
    """Makes the calls for jobs that differ only in their arguments."""

    def __init__(self, method: str, task: str, options: Mapping[str, Any]) -> None:
        params = to_protocol({"task": task, **options})
        self._method = _json.encode(method)
        self._request_id: str | None = params.pop("request_id", None)
        self._is_durable = method == "submit" or bool(params.get("durable"))
        self._head = _json.encode(params)[:-1]

    def make(self, args: Any, request_id: str | None = None) -> Call:
        """A durable job gets its id here, by which the daemon knows it if it comes twice."""
        params = f'{self._head},"args":{"{}" if args is None else _json.encode(args)}'
        if request_id or self._request_id is not None:
            params += f',"request_id":{_json.encode(request_id or self._request_id)}'
        elif self._is_durable:
            params += f',"request_id":"{ids.next()}"'
        return Call(self._method, params + "}", self._is_durable)


def method_call(method: str, params: Mapping[str, Any]) -> Call:
    if method in ("run", "submit") and "task" in params:
        options = dict(params)
        task = options.pop("task")
        args = options.pop("args", None)
        return JobCalls(method, task, options).make(args)
    return Call(_json.encode(method), _json.encode(to_protocol(params)), method in _REPEATABLE)


def authentication(token: str) -> bytes:
    """It needs no reply: if the token is refused, so is every later call."""
    call = {"jsonrpc": "2.0", "method": "authenticate", "params": {"token": token}}
    return _json.to_wire(_json.encode(call) + "\n")


class Replies:
    """Splits a connection's bytes into messages."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, data: bytes) -> list[dict[str, Any]]:
        lines, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._unfinished.append(rest)
            return []
        text = b"".join([*self._unfinished, lines]).decode()
        self._unfinished = [rest]
        messages: list[dict[str, Any]] = _json.decode("[" + text.replace("\n", ",") + "]")
        return messages


def result_of(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise refusal_from(reply["error"])
    return reply["result"]


def value_of(outcome: dict[str, Any]) -> Any:
    if outcome["state"] != "succeeded":
        raise JobFailed(outcome)
    return outcome["value"]


def lost_call() -> Error:
    return Disconnected(
        "the daemon went away during the call, or the connection to it broke; only a durable job "
        "outlives that, so use submit")


def no_answer() -> Error:
    return refusal("the daemon did not answer in time", "timeout")


class Patience:
    """Says how long to pause before each further try to reach the daemon."""

    def __init__(self, seconds: float, deadline: float | None = None) -> None:
        """`deadline` is that of the call itself, if it has one."""
        self._end = time.monotonic() + seconds
        self._deadline = math.inf if deadline is None else deadline
        self._pause = 0.005

    def pause_after(self, error: Exception) -> float:
        """Raises the error once the time is up."""
        now = time.monotonic()
        if now >= self._end:
            raise error
        if now >= self._deadline:
            raise no_answer() from error
        self._pause = min(2 * self._pause, 0.25)
        return min(self._pause, self._end - now, self._deadline - now)

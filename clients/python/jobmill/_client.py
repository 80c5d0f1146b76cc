"""The blocking client."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _stand_in
from ._calls import (
    FIRST_PATIENCE,
    TIME_TO_ANSWER,
    Call,
    JobCalls,
    Listener,
    Patience,
    method_call,
    value_of,
)
from ._connection import Connection, IdleConnections
from ._discovery import Destination, Unreachable, address_of, destination
from ._job import check_may_wait
from ._options import seconds_to_wait
from ._pipeline import Pipeline

if TYPE_CHECKING:
    from ssl import SSLContext

Value = TypeVar("Value")


class Client:
    """Safe across threads and `fork`: each call has a connection to itself while it lasts.

    While the daemon is away, calls wait for it for up to `patience` seconds. Durable jobs are then
    sent again under the same id, so that they are neither lost nor doubled.
    """

    def __init__(
        self,
        address: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        ssl_context: SSLContext | None = None,
        patience: float = 60,
    ) -> None:
        self._address = address_of(address, token, ssl_context, patience)
        self._patience = patience
        self._has_connected = False
        self._idle = IdleConnections()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. The client can still be used."""
        self._idle.close()

    def run(
        self,
        task: str,
        args: Any = None,
        *,
        on_output: Listener = None,
        on_progress: Listener = None,
        **options: Any,
    ) -> Any:
        """Gives the job's value, or raises JobFailed. It is attached unless `durable=True`."""
        check_may_wait()
        call = JobCalls("run", task, options).make(args)
        call.on_output = on_output
        call.on_progress = on_progress
        return value_of(self._result(call))

    def submit(self, task: str, args: Any = None, **options: Any) -> Handle[Any]:
        """Returns once the job is on disk."""
        reply = self._result(JobCalls("submit", task, options).make(args))
        return Handle(self, reply["request_id"])

    def map(self, task: str, many_args: Iterable[Any], **options: Any) -> list[Any]:
        """Runs a job for each of `many_args`, and gives their values in that order."""
        return list(self.imap(task, many_args, **options))

    def imap(self, task: str, many_args: Iterable[Any], **options: Any) -> Iterator[Any]:
        """As map, but it takes arguments and gives values as it goes."""
        check_may_wait()
        calls = map(JobCalls("run", task, options).make, many_args)
        for outcome in self._results(calls):
            yield value_of(outcome)

    def call(self, method: str, /, **params: Any) -> Any:
        """Calls any method of the protocol, and gives its result."""
        return self._result(method_call(method, params))

    def handle(self, request_id: str) -> Handle[Any]:
        return Handle(self, request_id)

    def _result(self, call: Call, deadline: float | None = None) -> Any:
        (result,) = self._results(iter([call]), deadline)
        return result

    def _results(self, calls: Iterator[Call], deadline: float | None = None) -> Iterator[Any]:
        if _stand_in.answer:
            return map(_stand_in.answer, calls)
        where = destination(self._address)
        return Pipeline(calls, deadline).results(
            lambda: self._connect(where, deadline), self._idle.give_back, self._patience)

    def _connect(self, where: Destination, deadline: float | None) -> Connection:
        if connection := self._idle.take(where):
            return connection
        seconds = self._patience if self._has_connected else min(self._patience, FIRST_PATIENCE)
        waiting = Patience(seconds, deadline)
        while True:
            try:
                connection = Connection(where)
            except Unreachable as error:
                time.sleep(waiting.pause_after(error))
            else:
                self._has_connected = True
                return connection


class Handle(Generic[Value]):
    """Stands for a durable job."""

    def __init__(self, client: Client, request_id: str) -> None:
        self._client = client
        self.request_id = request_id

    def __repr__(self) -> str:
        return f"Handle({self.request_id!r})"

    def result(self, timeout: float | timedelta | None = None) -> Value:
        """Waits for the job's value. Raises JobFailed, or Timeout while the job goes on."""
        check_may_wait()
        timeout = seconds_to_wait(timeout)
        call = method_call("wait", {"request_id": self.request_id, "timeout": timeout})
        deadline = None if timeout is None else time.monotonic() + timeout + TIME_TO_ANSWER
        value: Value = value_of(self._client._result(call, deadline))
        return value

    def get(self) -> dict[str, Any]:
        """The job's record, with its state and progress."""
        record: dict[str, Any] = self._client.call("get", request_id=self.request_id)
        return record

    def cancel(self) -> None:
        """Returns once the job has ended."""
        self._client.call("cancel", request_id=self.request_id)

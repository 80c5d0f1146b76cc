"""The client for asyncio."""

from __future__ import annotations

import asyncio
import os
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _calls, _stand_in
from ._async_connection import AsyncConnection
from ._calls import Call, JobCalls, Listener, Patience, method_call, result_of, value_of
from ._discovery import Destination, Unreachable, address_of, destination
from ._errors import Disconnected, Timeout
from ._job import Run, current_run
from ._options import seconds_to_wait

if TYPE_CHECKING:
    from ssl import SSLContext

Value = TypeVar("Value")

_MOST_AHEAD = 4096
_ROUNDS_TO_SEND = 2  # of the loop: one starts a call, and the next writes it


class AsyncClient:
    """As Client, with one connection for all the calls of a loop.

    Cancelling a call cancels its job if that is attached.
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
        self._of_loops: dict[asyncio.AbstractEventLoop, AsyncConnection] = {}
        # A job's calls carry its token, so they cannot share a connection with others.
        self._of_runs: weakref.WeakKeyDictionary[
            Run, dict[asyncio.AbstractEventLoop, AsyncConnection]] = weakref.WeakKeyDictionary()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes this loop's connection. The client can still be used."""
        if connection := self._connections().pop(asyncio.get_running_loop(), None):
            connection.close()

    async def run(
        self,
        task: str,
        args: Any = None,
        *,
        on_output: Listener = None,
        on_progress: Listener = None,
        **options: Any,
    ) -> Any:
        """Gives the job's value, or raises JobFailed. It is attached unless `durable=True`."""
        request_id = options.get("request_id") or _calls.ids.next()
        call = JobCalls("run", task, options).make(args, request_id)
        call.on_output = on_output
        call.on_progress = on_progress
        return value_of(await self._result(call, request_id))

    async def submit(self, task: str, args: Any = None, **options: Any) -> AsyncHandle[Any]:
        """Returns once the job is on disk."""
        reply = await self._result(JobCalls("submit", task, options).make(args))
        return AsyncHandle(self, reply["request_id"])

    async def map(self, task: str, many_args: Iterable[Any], **options: Any) -> list[Any]:
        """Runs a job for each of `many_args`, and gives their values in that order."""
        return [value async for value in self.imap(task, many_args, **options)]

    async def imap(self, task: str, many_args: Iterable[Any], **options: Any) -> AsyncIterator[Any]:
        """As map, but it takes arguments and gives values as it goes."""
        calls = JobCalls("run", task, options)
        ahead: deque[asyncio.Task[Any]] = deque()
        rested_at = time.monotonic()
        try:
            for args in many_args:
                request_id = options.get("request_id") or _calls.ids.next()
                call = calls.make(args, request_id)
                ahead.append(asyncio.ensure_future(self._result(call, request_id)))
                if time.monotonic() - rested_at > _calls.TIME_TO_GATHER:
                    for _ in range(_ROUNDS_TO_SEND):
                        await asyncio.sleep(0)
                    rested_at = time.monotonic()
                while ahead and (ahead[0].done() or len(ahead) == _MOST_AHEAD):
                    yield value_of(await ahead.popleft())
            while ahead:
                yield value_of(await ahead.popleft())
        finally:
            for unwanted in ahead:
                if not unwanted.cancel():
                    unwanted.exception()  # or the loop would report it

    async def call(self, method: str, /, **params: Any) -> Any:
        """Calls any method of the protocol, and gives its result."""
        return await self._result(method_call(method, params))

    def handle(self, request_id: str) -> AsyncHandle[Any]:
        return AsyncHandle(self, request_id)

    async def _result(self, call: Call, request_id: str | None = None) -> Any:
        if _stand_in.answer:
            # A job that is a coroutine gets a loop of its own there.
            return await asyncio.to_thread(_stand_in.answer, call)
        waiting: Patience | None = None
        while True:
            connection = await self._connect()
            try:
                reply = await connection.send(call)
            except BaseException:
                if request_id and not call.is_repeatable:
                    connection.cancel_job(request_id)
                raise
            if reply is not None and not call.outlives(reply):
                return result_of(reply)
            if not call.is_repeatable:
                raise _calls.lost_call()
            connection.is_retired = True
            if waiting is None or time.monotonic() - connection.opened_at > _calls.HEALTHY_AFTER:
                waiting = Patience(self._patience)
            await asyncio.sleep(waiting.pause_after(Disconnected("the daemon has not come back")))

    def _connections(self) -> dict[asyncio.AbstractEventLoop, AsyncConnection]:
        run = current_run()
        return self._of_runs.setdefault(run, {}) if run else self._of_loops

    async def _connect(self) -> AsyncConnection:
        loop = asyncio.get_running_loop()
        connections = self._connections()
        waiting: Patience | None = None
        while not (loop in connections and connections[loop].is_usable()):
            try:
                connections[loop] = self._open(connections, destination(self._address))
                break
            except Unreachable as error:
                first = min(self._patience, _calls.FIRST_PATIENCE)
                waiting = waiting or Patience(self._patience if self._has_connected else first)
                await asyncio.sleep(waiting.pause_after(error))
        return connections[loop]

    def _open(
        self, connections: dict[asyncio.AbstractEventLoop, AsyncConnection], where: Destination
    ) -> AsyncConnection:
        for loop in list(connections):
            if loop.is_closed():
                connections.pop(loop, None)
        connection = AsyncConnection(where)
        self._has_connected = True
        return connection


class AsyncHandle(Generic[Value]):
    """Stands for a durable job."""

    def __init__(self, client: AsyncClient, request_id: str) -> None:
        self._client = client
        self.request_id = request_id

    def __repr__(self) -> str:
        return f"AsyncHandle({self.request_id!r})"

    async def result(self, timeout: float | timedelta | None = None) -> Value:
        """Waits for the job's value. Raises JobFailed, or Timeout while the job goes on."""
        timeout = seconds_to_wait(timeout)
        waiting = self._client.call("wait", request_id=self.request_id, timeout=timeout)
        limit = None if timeout is None else timeout + _calls.TIME_TO_ANSWER
        try:
            value: Value = value_of(await asyncio.wait_for(waiting, limit))
        except Timeout:
            raise
        except asyncio.TimeoutError:
            raise _calls.no_answer() from None
        return value

    async def get(self) -> dict[str, Any]:
        """The job's record, with its state and progress."""
        record: dict[str, Any] = await self._client.call("get", request_id=self.request_id)
        return record

    async def cancel(self) -> None:
        """Returns once the job has ended."""
        await self._client.call("cancel", request_id=self.request_id)

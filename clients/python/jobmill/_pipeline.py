"""Sends calls ahead of their replies, and sends them again if the daemon restarts."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

from ._calls import HEALTHY_AFTER, TIME_TO_GATHER, Call, Patience, lost_call, result_of
from ._connection import Connection
from ._errors import Disconnected, Error

_MOST_AHEAD = 8192
_MOST_KEPT = 100_000  # replies that wait for a slower job before them
_MOST_BYTES_AHEAD = 32 << 20
_MOST_IN_ONE_WRITE = 512


class _Lost(Exception):
    """The connection is of no more use."""


class Pipeline:
    def __init__(self, calls: Iterator[Call], deadline: float | None) -> None:
        self._calls: Iterator[Call] | None = calls
        self._deadline = deadline
        self._sent: dict[int, Call] = {}  # and not answered
        self._sent_bytes = 0
        self._replies: dict[int, dict[str, Any]] = {}  # that came before their turn
        self._next_to_send = 0
        self._next_to_give = 0

    def results(
        self,
        connect: Callable[[], Connection],
        give_back: Callable[[Connection], None],
        patience: float,
    ) -> Iterator[Any]:
        """In the order of the calls. If it is left early, their attached jobs are cancelled."""
        waiting: Patience | None = None
        while True:
            connection = connect()
            connected_at = time.monotonic()
            try:
                yield from self._converse(connection)
            except _Lost:
                connection.close()
            except BaseException:
                connection.close()
                raise
            else:
                give_back(connection)
                return
            if not all(call.is_repeatable for call in self._sent.values()):
                raise lost_call()
            if waiting is None or time.monotonic() - connected_at > HEALTHY_AFTER:
                waiting = Patience(patience)
            time.sleep(waiting.pause_after(Disconnected("the daemon has not come back")))

    def _converse(self, connection: Connection) -> Iterator[Any]:
        for number, call in self._sent.items():
            connection.unsent += call.line(number)
        while True:
            while self._next_to_give in self._replies:
                self._next_to_give += 1
                yield result_of(self._replies.pop(self._next_to_give - 1))
            self._send_more(connection)
            if not self._sent:
                return
            try:
                messages = connection.exchange(self._deadline, self._has_room())
            except Error:
                raise
            except OSError:
                raise _Lost from None
            for message in messages:
                self._handle(message)

    def _send_more(self, connection: Connection) -> None:
        end = time.monotonic() + TIME_TO_GATHER
        for _ in range(_MOST_IN_ONE_WRITE):
            if self._calls is None or not self._has_room():
                return
            call = next(self._calls, None)
            if call is None:
                self._calls = None
                return
            connection.unsent += call.line(self._next_to_send)
            self._sent[self._next_to_send] = call
            self._sent_bytes += len(call)
            self._next_to_send += 1
            if time.monotonic() > end:
                return

    def _has_room(self) -> bool:
        if self._calls is None or self._sent_bytes >= _MOST_BYTES_AHEAD:
            return False
        return len(self._sent) < _MOST_AHEAD and len(self._replies) < _MOST_KEPT

    def _handle(self, message: dict[str, Any]) -> None:
        if "method" in message:
            params = message.get("params", {})
            if params.get("id") in self._sent:
                self._sent[params["id"]].notify(message["method"], params)
            return
        number = message["id"]
        if number is None:  # the connection itself was refused, or a line could not be read
            result_of(message)
        if self._sent[number].outlives(message):
            raise _Lost
        self._sent_bytes -= len(self._sent.pop(number))
        self._replies[number] = message

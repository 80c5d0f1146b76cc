"""One blocking connection, on which calls overlap, and the idle ones that a client keeps."""

from __future__ import annotations

import os
import select
import socket
import time
import weakref
from collections import deque
from typing import Any

from ._calls import Replies, no_answer
from ._discovery import Destination, connect

_everyone: weakref.WeakSet[Connection] = weakref.WeakSet()


def _close_in_child() -> None:
    """Or the child would take the parent's replies, and keep its attached jobs alive."""
    for connection in list(_everyone):
        connection.close()


os.register_at_fork(after_in_child=_close_in_child)


class Connection:
    """One thread uses it at a time. Its methods raise OSError once the daemon has gone."""

    def __init__(self, where: Destination) -> None:
        self.where = where
        self.unsent = bytearray()
        self._socket = connect(where)
        self._replies = Replies()
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self.close = weakref.finalize(self, self._socket.close)
        _everyone.add(self)

    def is_quiet(self) -> bool:
        """An idle connection with anything to read has been told of a stop, or closed."""
        if not self.close.alive:
            return False
        self._poll.modify(self._socket, select.POLLIN)
        return not self._poll.poll(0)

    def exchange(self, deadline: float | None, has_more: bool) -> list[dict[str, Any]]:
        """Sends what it can of `unsent`, and waits for messages or for room to send more."""
        self._send()
        wants_room = has_more or self.unsent
        self._poll.modify(self._socket, select.POLLIN | (select.POLLOUT if wants_room else 0))
        left = None if deadline is None else min(max(deadline - time.monotonic(), 0), 2e6) * 1000
        if not self._poll.poll(left):
            raise no_answer()
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return []
        if not data:
            raise ConnectionResetError
        return self._replies.feed(data)

    def _send(self) -> None:
        try:
            del self.unsent[:self._socket.send(self.unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.unsent.clear()  # the daemon's last replies may still be there to read


class IdleConnections:
    """Safe across threads with no lock, since a fork could leave one held."""

    _MOST = 32

    def __init__(self) -> None:
        self._idle: deque[Connection] = deque(maxlen=self._MOST)

    def take(self, where: Destination) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.where == where and connection.is_quiet():
                return connection
            connection.close()

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

"""One asyncio connection, which many calls share."""

from __future__ import annotations

import asyncio
import itertools
import os
import socket
import time
import weakref
from typing import Any

from ._calls import Call, Replies, method_call
from ._discovery import Destination, connect

_everyone: weakref.WeakSet[AsyncConnection] = weakref.WeakSet()


def _forsake_in_child() -> None:
    for connection in list(_everyone):
        connection.forsake()


os.register_at_fork(after_in_child=_forsake_in_child)


class AsyncConnection:
    """It belongs to the loop that made it. The futures of lost calls give None."""

    def __init__(self, where: Destination) -> None:
        self.opened_at = time.monotonic()
        self.is_retired = False  # its daemon is stopping, so new calls need another
        self._loop = asyncio.get_running_loop()
        self._socket = connect(where)
        self._close_socket = weakref.finalize(self, self._socket.close)
        self._replies = Replies()
        self._unsent = bytearray()
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[Call, asyncio.Future[Any]]] = {}
        _everyone.add(self)

    def is_usable(self) -> bool:
        if not self._calls and self._close_socket.alive:
            self._read()  # nothing listens while it is idle
        return self._close_socket.alive and not self.is_retired

    def send(self, call: Call) -> asyncio.Future[Any]:
        """The future gives the reply."""
        number = next(self._numbers)
        reply = self._loop.create_future()
        # An idle connection is unknown to its loop, so either can go without the other.
        if not self._calls:
            self._loop.add_reader(self._socket, self._read)
        self._calls[number] = call, reply
        if not self._unsent:
            self._loop.call_soon(self._write)
        self._unsent += call.line(number)
        return reply

    def cancel_job(self, request_id: str) -> None:
        if self._close_socket.alive:
            self.send(method_call("cancel", {"request_id": request_id}))

    def close(self) -> None:
        if self._close_socket.alive and not self._loop.is_closed():
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._close_socket()
        self._answer_all(None)

    def forsake(self) -> None:
        """For a forked child, which shares the loop's epoll set and must leave that alone."""
        self._close_socket()
        self._calls.clear()

    def _answer_all(self, message: dict[str, Any] | None) -> None:
        calls, self._calls = self._calls, {}
        for _, reply in calls.values():
            if not reply.done():
                reply.set_result(message)

    def _write(self) -> None:
        if not self._close_socket.alive:
            return
        try:
            del self._unsent[:self._socket.send(self._unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the reader finds the end, after the daemon's last replies
        if self._unsent:
            self._loop.add_writer(self._socket, self._write)
        else:
            self._loop.remove_writer(self._socket)

    def _read(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        for message in self._replies.feed(data):
            self._handle(message)
        if not data or (self.is_retired and not self._calls):
            self.close()
        elif not self._calls:
            self._loop.remove_reader(self._socket)

    def _handle(self, message: dict[str, Any]) -> None:
        if "method" in message:
            self.is_retired |= message["method"] == "shutdown"
            self._notify(message["method"], message.get("params", {}))
        elif message["id"] is None:  # the connection itself was refused
            self._answer_all(message)
            self.is_retired = True
        elif message["id"] in self._calls:
            _, reply = self._calls.pop(message["id"])
            if not reply.done():
                reply.set_result(message)

    def _notify(self, method: str, params: dict[str, Any]) -> None:
        if params.get("id") not in self._calls:
            return
        call, reply = self._calls[params["id"]]
        if reply.done():
            return
        try:
            call.notify(method, params)
        except Exception as error:  # the caller's listener, whose fault is the caller's to see
            reply.set_exception(error)

"""Makes jobmill-web look like the daemon's socket, so that both clients work with either.

The calls that are at hand go as one request, and each request has a thread that passes its replies
back. The next goes once the daemon has taken these, which keeps their order and its back-pressure.
"""

from __future__ import annotations

import http.client
import os
import select
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from . import _json
from ._errors import Error, error_of
from ._remote import Idle, Remote

_MOST_IDLE = 4
_AT_ONCE = 256 << 10  # so a request stays under the 1 MiB that proxies usually take
_NOTIFICATION = b'\n{"jsonrpc":"2.0","method"'
_BETWEEN_CHECKS = 0.1


def connect(remote: Remote) -> socket.socket:
    """Gives a non-blocking socket. The requests end when it is closed."""
    near, far = socket.socketpair()
    near.setblocking(False)
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _AT_ONCE)
    threading.Thread(target=_Relay(remote, far).run, name="jobmill-relay", daemon=True).start()
    return near


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A long line comes alone, so that no others take it past the limit of a request."""
    unfinished: list[bytes] = []
    for piece in pieces:
        if len(unfinished) > 1 and b"\n" in piece:
            end, _, piece = piece.partition(b"\n")
            yield b"".join([*unfinished, end, b"\n"])
            unfinished = []
        lines, newline, rest = piece.rpartition(b"\n")
        if newline:
            yield b"".join([*unfinished, lines, newline])
            unfinished = []
        if rest:
            unfinished.append(rest)


class _Relay:
    def __init__(self, remote: Remote, local: socket.socket) -> None:
        self._remote = remote
        self._local = local
        self._writing = threading.Lock()
        self._has_ended = False
        self._idle: Idle = deque()
        self._busy: set[http.client.HTTPConnection] = set()
        # A call that ends each request. Its reply shows that the daemon has taken the others.
        self._mark = b'"%b"' % os.urandom(12).hex().encode()
        self._last_call = b'{"jsonrpc":"2.0","id":%b,"method":"whoami"}\n' % self._mark

    def run(self) -> None:
        hangup = select.poll()
        hangup.register(self._local, select.POLLHUP)
        with suppress(OSError):
            for lines in _whole_lines(iter(partial(self._local.recv, _AT_ONCE), b"")):
                taken = threading.Event()
                request = (self._remote.connection(self._idle), lines + self._last_call, taken)
                threading.Thread(target=self._serve, args=request, daemon=True).start()
                while not taken.wait(_BETWEEN_CHECKS) and not hangup.poll(0):
                    pass
                if hangup.poll(0):
                    break
        self._end()

    def _end(self) -> None:
        self._has_ended = True
        for connection in list(self._busy):
            if link := connection.sock:
                with suppress(OSError):
                    socket.socket.shutdown(link, socket.SHUT_RDWR)  # beneath TLS, which is in use
        while self._idle:
            self._idle.pop().close()
        with self._writing:
            self._local.close()

    def _serve(
        self, connection: http.client.HTTPConnection, lines: bytes, taken: threading.Event
    ) -> None:
        self._busy.add(connection)
        try:
            self._exchange(connection, lines, taken)
        except (OSError, http.client.HTTPException, Error) as error:
            connection.close()
            self._break_off(error)
        finally:
            self._busy.discard(connection)
            if self._has_ended or len(self._idle) >= _MOST_IDLE:
                connection.close()
            else:
                self._idle.append(connection)
            taken.set()

    def _exchange(
        self, connection: http.client.HTTPConnection, lines: bytes, taken: threading.Event
    ) -> None:
        waiting = self._remote.patience()
        while not (response := self._remote.post(connection, lines, waiting)):
            if self._has_ended:
                return
        unanswered = lines.count(b"\n")
        with response:
            for replies in _whole_lines(iter(partial(response.read1, _AT_ONCE), b"")):
                unanswered -= replies.count(b"\n") - (b"\n" + replies).count(_NOTIFICATION)
                if not taken.is_set() and (at := replies.find(self._mark)) >= 0:
                    start, end = replies.rfind(b"\n", 0, at) + 1, replies.index(b"\n", at) + 1
                    replies = replies[:start] + replies[end:]
                    taken.set()
                self._write(replies)
        if unanswered > 0:  # a proxy may pass a broken stream on as a whole one
            raise ConnectionResetError

    def _write(self, lines: bytes) -> None:
        with self._writing:
            self._local.sendall(lines, socket.MSG_NOSIGNAL)

    def _break_off(self, cause: Exception) -> None:
        """As from the daemon: a refusal with no id, or a bare end for a lost connection."""
        with suppress(OSError):
            if isinstance(cause, Error):
                refusal = _json.encode({"id": None, "error": error_of(cause)})
                self._write(_json.to_wire(refusal + "\n"))
            self._local.shutdown(socket.SHUT_RDWR)

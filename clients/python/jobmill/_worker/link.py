"""The worker's end of its socket."""

from __future__ import annotations

import os
import socket
import threading
from collections import deque
from typing import Any, NoReturn

from .. import _json

_DESCRIPTOR = 3


def leave(code: int = 0) -> NoReturn:
    """At once, since jobs' threads may never end."""
    os._exit(code)


class Link:
    """Any thread may post and flush. Only one reads."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=_DESCRIPTOR)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        self._incoming = open(_DESCRIPTOR, "rb", buffering=1 << 18, closefd=False)
        self._lines: deque[str] = deque()
        self._writing = threading.Lock()
        self.post = self._lines.append
        self.is_forked = False
        os.register_at_fork(after_in_child=self._forsake)

    def read_message(self) -> Any:
        """None once the runner has closed the socket."""
        try:
            line = self._incoming.readline()
        except ConnectionError:
            return None
        return _json.decode(line.decode()) if line.endswith(b"\n") else None

    def read_lines(self, size: int) -> list[str]:
        return self._incoming.read(size).decode().split("\n")

    def send(self, kind: str, number: int, text: str = "null") -> None:
        self.post(f'["{kind}",{number},{text}]\n')
        self.flush()

    def flush(self) -> None:
        """A thread that finds another writing leaves its lines to that one, so none queues."""
        while self._lines and not self.is_forked and self._writing.acquire(False):
            try:
                lines = [self._lines.popleft() for _ in range(len(self._lines))]
                self._socket.sendall(_json.to_wire("".join(lines)), socket.MSG_NOSIGNAL)
            except OSError:
                leave(1)
            finally:
                self._writing.release()

    def _forsake(self) -> None:
        """A task's child must not speak for the worker, nor keep its socket open."""
        self.is_forked = True
        self._socket.close()

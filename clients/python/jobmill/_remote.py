"""A daemon behind jobmill-web: its address, and how calls are posted to it."""

from __future__ import annotations

import http.client
import ipaddress
import select
import socket
import ssl
import time
import urllib.parse
from collections import deque

from . import _json
from ._calls import FIRST_PATIENCE, Patience
from ._errors import Disconnected, Error, refusal, refusal_from

_TIME_TO_CONNECT = 10
_LINES = "application/x-ndjson"

Idle = deque[http.client.HTTPConnection]


class _NotTaken(Disconnected):
    """None of the calls has reached the daemon, and a later try may."""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _has_been_closed(connection: http.client.HTTPConnection) -> bool:
    if connection.sock is None:
        return True
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    return bool(poll.poll(0))


def _error_in(response: http.client.HTTPResponse, url: str) -> Error:
    """Raises ConnectionError for a proxy's failure, after which the calls may have been made."""
    try:
        error = refusal_from(_json.decode(response.read(1 << 16).decode())["error"])
    except (ValueError, LookupError, TypeError):
        if response.status == 413:
            return refusal(f"the call is too large for the proxy at {url}", "too_large")
        if response.status >= 500:
            raise ConnectionResetError from None
        return Disconnected(f"{url} answered {response.status}, and not as jobmill-web does")
    return _NotTaken(f"{url}: {error}") if response.status in (429, 503) else error


class Remote:
    def __init__(
        self, url: str, token: str | None, context: ssl.SSLContext | None, patience: float
    ) -> None:
        parts = urllib.parse.urlsplit(url)
        if not parts.hostname or parts.username is not None:
            raise ValueError("the address must be like https://HOST:PORT, with the token in token=")
        if parts.scheme == "http" and not _is_loopback(parts.hostname):
            raise ValueError("beyond loopback the token would travel in the clear; use https://")
        token = (token or "").strip()
        if not token or not token.isprintable() or not token.isascii():
            raise ValueError(f"{url} needs token=, exactly as printed by `jobmill tokens create`")
        self._url = url
        self._host = parts.hostname
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._path = parts.path.rstrip("/") + "/rpc"
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": _LINES}
        has_tls = parts.scheme == "https"
        self._context = (context or ssl.create_default_context()) if has_tls else None
        self._patience = patience
        self._has_connected = False

    def connection(self, idle: Idle) -> http.client.HTTPConnection:
        """One of the idle ones, or one that post() will open."""
        while idle:
            connection = idle.pop()
            if not _has_been_closed(connection):
                return connection
            connection.close()
        if self._context is None:
            return http.client.HTTPConnection(self._host, self._port, _TIME_TO_CONNECT)
        return http.client.HTTPSConnection(
            self._host, self._port, timeout=_TIME_TO_CONNECT, context=self._context)

    def patience(self) -> Patience:
        first = min(self._patience, FIRST_PATIENCE)
        return Patience(self._patience if self._has_connected else first)

    def post(
        self, connection: http.client.HTTPConnection, lines: bytes, waiting: Patience
    ) -> http.client.HTTPResponse | None:
        """Gives None, after a pause, if it is to be tried again. Raises Error if no call was made.

        Any other exception leaves that open.
        """
        try:
            if connection.sock is None:
                self._open(connection)
            connection.request("POST", self._path, lines, self._headers)
            response = connection.getresponse()
            if response.status != 200:
                raise _error_in(response, self._url)
        except _NotTaken as error:
            connection.close()
            time.sleep(waiting.pause_after(error))
            return None
        self._has_connected = True
        return response

    def _open(self, connection: http.client.HTTPConnection) -> None:
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise Disconnected(f"cannot trust {self._url}: {error.verify_message}; "
                               "name its authority in ssl_context=") from None
        except OSError as error:
            raise _NotTaken(f"cannot connect to {self._url}: {error.strerror or error}") from None
        connection.sock.settimeout(None)  # a job may take any time
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            connection.sock.setsockopt(socket.IPPROTO_TCP, option, 10)

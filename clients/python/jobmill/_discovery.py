"""Finds the daemon's socket as the command line does, and decides whose calls go there."""

from __future__ import annotations

import os
import socket
import struct
from typing import TYPE_CHECKING, NamedTuple, Union

from ._calls import authentication
from ._errors import Disconnected, Error
from ._job import current_run

if TYPE_CHECKING:
    import ssl

    from ._remote import Remote

Address = Union[str, "Remote", None]

_SYSTEM_SOCKET = "/run/jobmill/jobmill.sock"

_found: dict[str, str] = {}  # the socket that was chosen, by this user's own


class Destination(NamedTuple):
    """Connections are shared only among calls with the same one."""

    path: str | None  # None for wherever the daemon usually is
    token: str | None
    remote: Remote | None = None


def _mark_of_tokens(path: str) -> str:
    """A daemon's tokens start with the FNV-1a hash of its socket's real path."""
    mark = 0xcbf29ce484222325
    for byte in os.fsencode(os.path.realpath(path)):
        mark = (mark ^ byte) * 0x100000001b3 % 2**64
    return f"{mark}."


def address_of(
    given: str | os.PathLike[str] | None,
    token: str | None,
    ssl_context: ssl.SSLContext | None,
    patience: float,
) -> Address:
    text = None if given is None else os.fspath(given)
    if text and text.lower().startswith(("https://", "http://")):
        from ._remote import Remote  # only now, since http and ssl are slow to import

        return Remote(text, token, ssl_context, patience)
    if token is not None or ssl_context is not None:
        raise ValueError("token= and ssl_context= go with an address that starts with https://")
    return text


def destination(address: Address) -> Destination:
    """Within a job, calls to its own daemon carry its token, and so are its owner's."""
    if address is not None and not isinstance(address, str):
        return Destination(None, None, address)
    run = current_run()
    variables = run.variables() if run else os.environ
    path = address or variables.get("JOBMILL_SOCKET") or None
    token = variables.get("JOBMILL_TOKEN")
    if path and token and token.startswith(_mark_of_tokens(path)):
        return Destination(path, token)
    return Destination(path, None)


def _own_socket() -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if runtime.startswith("/") and os.access(runtime, os.W_OK):
        return f"{runtime}/jobmill/jobmill.sock"
    return f"/tmp/jobmill-{os.geteuid()}/jobmill.sock"


def _connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        connection.setblocking(False)  # a full backlog is an error, after which the caller waits
        connection.connect(path)
    except OSError:
        connection.close()
        raise
    return connection


def _connect_to_own() -> socket.socket | None:
    """Anyone can listen under /tmp, so the listener must be this user."""
    try:
        connection = _connect(_own_socket())
    except OSError:
        return None
    _, user, _ = struct.unpack(
        "iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user == os.geteuid():
        return connection
    connection.close()
    return None


class Unreachable(Disconnected):
    """No daemon listens now, as during a restart."""


def _explain(path: str, error: OSError) -> Error:
    problem = f"cannot connect to {path}: {error.strerror or error}"
    if isinstance(error, (FileNotFoundError, ConnectionError, BlockingIOError)):
        return Unreachable(f"{problem}; start jobmilld, or name its socket in JOBMILL_SOCKET")
    if isinstance(error, PermissionError):
        return Disconnected(f"{problem}; join the socket's group (usually jobmill)")
    return Disconnected(problem)


def _connect_to_usual() -> socket.socket:
    """It keeps to the daemon that it has found, or a restart would send jobs to the other."""
    own = _own_socket()
    found = _SYSTEM_SOCKET if os.geteuid() == 0 else _found.get(own)
    connection = _connect_to_own() if found != _SYSTEM_SOCKET else None
    if connection is None and found == own:
        raise _explain(own, ConnectionRefusedError("your daemon is away"))
    path = own if connection else _SYSTEM_SOCKET
    connection = connection or _connect(path)
    _found[own] = path
    return connection


def connect(where: Destination) -> socket.socket:
    """Gives a non-blocking socket, and never waits."""
    if where.remote:
        from . import _relay

        return _relay.connect(where.remote)
    try:
        connection = _connect(where.path) if where.path else _connect_to_usual()
        if where.token:
            connection.sendall(authentication(where.token))
    except Error:
        raise
    except OSError as error:
        raise _explain(where.path or _SYSTEM_SOCKET, error) from None
    return connection

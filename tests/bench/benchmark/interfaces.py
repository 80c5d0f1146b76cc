"""The same calls through each interface, one at a time."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from harness import BUILD, ROOT, Json
from web_support import Web

from .interface_cases import PYTHON_TASKS, Case, job_cases, other_cases, store_jobs
from .servers import Jobmill, drive, jobmill_with_tasks, scratch
from .session import Sample, Session, duration
from .web import web_for

sys.path.append(str(ROOT / "clients/python"))
from jobmill import Client  # noqa: E402

SECONDS = 0.15
Result = TypeVar("Result")


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def repeat(case: Case, call: Callable[[], Result], as_text: Callable[[Result], str]) -> Sample:
    start = time.monotonic()
    result, calls = call(), 1
    while time.monotonic() - start < SECONDS:
        result, calls = call(), calls + 1
    seconds = time.monotonic() - start
    assert case.expected in as_text(result), f"{case.title} gave {as_text(result)[:200]}"
    return {"each": seconds / calls}


def by_socket(server: Jobmill, case: Case) -> Sample:
    """The reply is not parsed."""
    line = compact({"jsonrpc": "2.0", "id": 1, "method": case.method, "params": case.params})
    request = f"{line}\n".encode()
    with server.connect() as connection, connection.makefile("rb", 1 << 20) as lines:
        def call() -> bytes:
            connection.sendall(request)
            return next(reply for reply in lines if reply.startswith(b'{"jsonrpc":"2.0","id"'))

        return repeat(case, call, bytes.decode)


def by_command(server: Jobmill, case: Case) -> Sample:
    command = [str(BUILD / "bin/jobmill"), "--json", *case.command]
    with scratch() as folder:
        given, printed = folder / "given", folder / "printed"
        given.write_text(compact(case.params.get("args")))

        def call() -> Path:
            with given.open() as stdin, printed.open("w") as stdout:
                subprocess.run(command, env=server.daemon.environment, stdin=stdin, stdout=stdout,
                               check=True)
            return printed

        return repeat(case, call, Path.read_text)


def by_cpp_client(server: Jobmill, case: Case) -> Sample:
    with scratch() as folder:
        (folder / "params").write_text(compact(case.params))
        return drive("calls", address=server.address, method=case.method, params=folder / "params",
                     expected=case.expected, milliseconds=int(1000 * SECONDS))


def by_python_client(server: Jobmill, case: Case) -> Sample:
    with Client(server.address) as client:
        return repeat(case, partial(client.call, case.method, **case.params), compact)


def by_http(web: Web, token: str, case: Case) -> Sample:
    """The reply is not parsed."""
    body = compact(case.params).encode()
    connection = web.connect()

    def call() -> bytes:
        connection.request("POST", f"/api/{case.method}", body,
                           {"Authorization": f"Bearer {token}"})
        return connection.getresponse().read()

    return repeat(case, call, bytes.decode)


def interfaces(session: Session) -> None:
    """small and large calls through the socket, the command, both clients and HTTP"""
    rows = []
    with jobmill_with_tasks() as server, web_for(server) as web, scratch() as folder:
        (server.daemon.plugins / "python_tasks.py").write_bytes(PYTHON_TASKS)
        server.control.call("reload")
        store_jobs(server.control)
        token = web.token("bench", user=server.control.call("whoami")["user"])
        ways = {"Socket": partial(by_socket, server), "Command": partial(by_command, server),
                "C++": partial(by_cpp_client, server), "Python": partial(by_python_client, server),
                "HTTP": partial(by_http, web, token)}
        for case in (*other_cases(folder), *job_cases()):
            by_socket(server, case)  # so that no column pays for a cold pool
            results = session.compare(case.title, {
                name: partial(way, case) for name, way in ways.items()})
            rows.append([case.title, *(duration(series["each"]) for series in results.values())])
    session.table("One call through each interface", ["Call", *ways], rows)

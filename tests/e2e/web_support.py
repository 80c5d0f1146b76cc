"""Starts the real jobmill-web beside a daemon, and calls it."""

from __future__ import annotations

import http.client
import json
import re
import socket
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, DEADLINE, Daemon, Json, until

LINES = "application/x-ndjson"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Json:
        return json.loads(self.body)

    @property
    def lines(self) -> list[Json]:
        return [json.loads(line) for line in self.body.splitlines()]

    @property
    def message(self) -> str:
        return str(self.json["error"]["message"])


def make_certificate(folder: Path, name: str = "web") -> tuple[Path, Path]:
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                    "-subj", f"/CN={name}", "-out", certificate, "-keyout", key, "-addext",
                    "subjectAltName=IP:127.0.0.1,DNS:jobs.example"],
                   check=True, capture_output=True)
    return certificate, key


class Web:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.log_path = daemon.folder / "web.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.port = 0
        self.certificate: Path | None = None
        self.wrapper: list[str] = []
        self._opened: list[http.client.HTTPConnection | socket.socket] = []

    def start(self, *options: str | Path, tls: bool = False, program: str = "jobmill-web") -> Web:
        """After a stop, it takes the same port again."""
        if tls:
            self.certificate, key = make_certificate(self.daemon.folder)
            options += ("--tls-cert", self.certificate, "--tls-key", key)
        name, *words = program.split()
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, BUILD / "bin" / name, *words, "--listen", f"127.0.0.1:{self.port}",
                 *options], env=self.daemon.environment, stdout=subprocess.PIPE, stderr=log)
        self.port = int(until(self._port_in_log))
        return self

    def _port_in_log(self) -> str:
        assert self.process and self.process.poll() is None, self.log()
        found = re.search(r"is ready on \S+:(\d+)", self.log())
        return found[1] if found else ""

    def log(self) -> str:
        return self.log_path.read_text()

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}"

    def trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.certificate)

    def token(self, name: str, role: str = "operator", **params: Json) -> str:
        made = self.daemon.connect().call("tokens.create", name=name, role=role, **params)
        return str(made["token"])

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, DEADLINE)
        if self.certificate:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=DEADLINE,
                                                     context=self.trust())
        self._opened.append(connection)
        return connection

    def raw(self, data: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), DEADLINE)
        self._opened.append(connection)
        connection.sendall(data)
        return connection

    def begin(self, path: str, body: Json = None, token: str = "", verb: str = "POST",
              **headers: str) -> http.client.HTTPConnection:
        """Sends a request. A body that is not bytes goes as JSON."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        if token:
            named["Authorization"] = f"Bearer {token}"
        is_ready = body is None or isinstance(body, bytes)
        connection = self.connect()
        connection.request(verb, path, body if is_ready else json.dumps(body), named)
        return connection

    def request(self, path: str, body: Json = None, token: str = "", verb: str = "POST",
                **headers: str) -> Reply:
        connection = self.begin(path, body, token, verb, **headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def call(self, token: str, method: str, /, **params: Json) -> Json:
        reply = self.request(f"/api/{method}", params, token)
        assert reply.status == 200, reply.body
        return reply.json

    def status(self, token: str, method: str, /, **params: Json) -> int:
        return self.request(f"/api/{method}", params, token).status

    def stream(self, token: str, method: str, /, **params: Json) -> http.client.HTTPResponse:
        return self.begin(f"/api/{method}", params, token, Accept=LINES).getresponse()

    def stop(self) -> None:
        if not self.process:
            return
        process, self.process = self.process, None
        process.terminate()
        process.communicate(timeout=DEADLINE)
        assert process.returncode == 0 and "Sanitizer" not in self.log(), self.log()

    def close(self) -> None:
        for connection in self._opened:
            connection.close()
        self.stop()

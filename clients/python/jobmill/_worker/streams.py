"""Sends what a job prints to its output, and what it logs to the daemon's log."""

from __future__ import annotations

import io
import logging
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from .. import _json
from .._job import current_run

if TYPE_CHECKING:
    from .runs import WorkerRun

_LONGEST_PIECE = 64 << 10
_LONGEST_LOG_LINE = 4000


def _as_output(stream: str, data: bytes) -> str:
    """As a command's output, which the command line prints as it is."""
    return _json.encode({stream: _json.text_or_bytes(data)})


def _speaking_run() -> WorkerRun | None:
    run = cast("WorkerRun | None", current_run())
    return None if run is None or run.is_forked() else run


class Printed:
    """The unfinished lines of one job."""

    def __init__(self) -> None:
        self._rest = {"stdout": bytearray(), "stderr": bytearray()}

    def add(self, stream: str, data: bytes, flushes: bool) -> list[str]:
        """Gives the pieces of output that are now complete."""
        rest = self._rest[stream]
        rest += data
        is_whole = flushes or len(rest) >= _LONGEST_PIECE
        end = len(rest) if is_whole else rest.rfind(b"\n", len(rest) - len(data)) + 1
        pieces = [_as_output(stream, bytes(rest[start:min(start + _LONGEST_PIECE, end)]))
                  for start in range(0, end, _LONGEST_PIECE)]
        del rest[:end]
        return pieces

    def take_rest(self) -> list[str]:
        return [piece for stream in self._rest for piece in self.add(stream, b"", True)]


class _Stream(io.BufferedIOBase):
    """Outside a job it writes to its descriptor, which leads to the daemon's stderr."""

    def __init__(self, name: str, descriptor: int) -> None:
        self.name = f"<{name}>"
        self._stream = name
        self._descriptor = descriptor

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """All jobs share it, so none may close it."""

    def write(self, data: Any) -> int:
        content = bytes(data)
        if run := _speaking_run():
            self._pass_on(run, content, False)
        else:
            unwritten = memoryview(content)
            while unwritten:
                unwritten = unwritten[os.write(self._descriptor, unwritten):]
        return len(content)

    def flush(self) -> None:
        if run := _speaking_run():
            self._pass_on(run, b"", True)

    def _pass_on(self, run: WorkerRun, data: bytes, flushes: bool) -> None:
        run.printed = run.printed or Printed()
        for piece in run.printed.add(self._stream, data, flushes):
            run.tell("output", piece)


def capture_prints() -> None:
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        stream: Any = _Stream(name, descriptor)
        text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, text)


class _LogHandler(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        """Without the usual lock, which a job that waits for room would hold against all."""
        if not self.filter(record):
            return False
        try:
            self.emit(record)
        except Exception:
            self.handleError(record)
        return True

    def emit(self, record: logging.LogRecord) -> None:
        text = _json.readable(self.format(record))
        if run := _speaking_run():
            level = sum(record.levelno >= least
                        for least in (logging.INFO, logging.WARNING, logging.ERROR))
            run.tell("log", _json.encode([level, text[:_LONGEST_LOG_LINE]]))
        else:
            os.write(2, f"{text}\n".encode())


def _keep_logs_out_of_output() -> None:
    """A log is not for the caller, and a handler that waited for one would hold up all jobs."""
    real = {sys.stdout: sys.__stdout__, sys.stderr: sys.__stderr__}
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler) and handler.stream in real:
                with suppress(AttributeError):  # it looks its stream up each time
                    handler.setStream(real[handler.stream])


def unbuffer_prints() -> None:
    """An import may have wrapped the streams anew, and a buffer would mix the output of jobs."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(write_through=True)


def capture_log() -> None:
    """After the import, so that an application's own set-up of logging wins."""
    _keep_logs_out_of_output()
    root = logging.getLogger()
    if root.handlers:
        return
    root.addHandler(_LogHandler())
    if root.level == logging.WARNING:
        root.setLevel(logging.INFO)

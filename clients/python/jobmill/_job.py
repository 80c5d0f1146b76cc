"""What a running job can do. A worker and jobmill.testing each give it a Run to do it with."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import _json
from ._errors import PermanentError
from ._options import to_protocol


class Run:
    """One run of a job, from its top. Texts are JSON."""

    request_id: str
    attempt: int
    details: Mapping[str, Any] = {}  # cwd, prerequisites and shares, if it has them
    has_ended = False
    loop_thread: int | None = None  # of the loop that it shares with other jobs

    def is_cancelled(self) -> bool:
        raise NotImplementedError

    def tell(self, kind: str, text: str) -> None:
        """Passes on output, progress or a line for the log."""
        raise NotImplementedError

    def spawn(self, head: str, args: str) -> None:
        """`head` is an object with the task and the options."""
        raise NotImplementedError

    def ask(self, method: str, params: str) -> Any:
        """Calls one of the protocol's methods `job.*`. Raises RunEnds where that says so."""
        raise NotImplementedError

    def variables(self) -> Mapping[str, str]:
        raise NotImplementedError


running: ContextVar[Run | None] = ContextVar("jobmill_run", default=None)
plugin_settings: Any = {}


def current_run() -> Run | None:
    """A thread or an asyncio task can outlive the job that started it."""
    run = running.get()
    return None if run is None or run.has_ended else run


def check_may_wait() -> None:
    """The job that it waits for may need the very loop that it would hold."""
    run = current_run()
    if run and run.loop_thread == threading.get_ident():
        raise PermanentError("a coroutine must not block on another job; await arun() or an "
                             "AsyncClient, or use asyncio.to_thread")


def settings() -> Any:
    """What `plugins.NAME.settings` holds. A module can ask while it is being imported."""
    return plugin_settings


def _required_run(what: str) -> Run:
    run = current_run()
    if run is None:
        raise RuntimeError(
            f"{what} needs a running job; use jobmill.testing.run in a test, and "
            "contextvars.copy_context().run in a thread of the job's own")
    return run


class Children:
    """A job's children, once all have ended."""

    def __init__(self, run: Run, counts: Mapping[str, int]) -> None:
        self._run = run
        self.succeeded = counts["succeeded"]
        self.failed = counts["failed"]
        self.cancelled = counts["cancelled"]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The outcomes, a page at a time."""
        params: dict[str, Any] = {}
        while True:
            page = self._run.ask("job.outcomes", _json.encode(params))
            yield from page["outcomes"]
            if page["cursor"] is None:
                return
            params = {"cursor": page["cursor"]}

    def outcomes(self) -> list[dict[str, Any]]:
        """In the order of their spawns."""
        return list(self)


class CurrentJob:
    """The job whose code is running. In a plain call of a task, output and progress go nowhere."""

    @property
    def request_id(self) -> str:
        return _required_run("job.request_id").request_id

    @property
    def attempt(self) -> int:
        """From 1."""
        run = current_run()
        return run.attempt if run else 1

    @property
    def cancelled(self) -> bool:
        """True after a cancel or a timeout. Return soon, or the plugin's runner is retired."""
        run = running.get()
        return run is not None and run.is_cancelled()

    @property
    def cwd(self) -> Path | None:
        """The caller's folder, if the job was given one."""
        run = current_run()
        folder = run.details.get("cwd") if run else os.getcwd()
        return Path(os.fsdecode(folder)) if folder else None

    def resolve(self, path: str | os.PathLike[str]) -> Path:
        """Makes a path absolute against the caller's folder, since jobs share a process."""
        if os.path.isabs(path):
            return Path(path)
        if self.cwd is None:
            raise ValueError(f"{os.fspath(path)!r} is relative, and the job has no cwd")
        return self.cwd / path

    @property
    def prerequisites(self) -> list[dict[str, Any]]:
        """The outcomes of the jobs in `after`, and then of those in `after_finished`."""
        return list(_required_run("job.prerequisites").details.get("prerequisites", []))

    def resource(self, name: str) -> str:
        """The job's share of a resource that it needs, such as "0,1", or else ""."""
        run = current_run()
        shares = run.details.get("shares", "") if run else ""
        return str(dict(line.split("=", 1) for line in shares.splitlines()).get(name, ""))

    def variables(self) -> dict[str, str]:
        """What a program that the job starts needs in its environment for `jobmill job`."""
        run = _required_run("job.variables")
        return {"JOBMILL_REQUEST_ID": run.request_id, "JOBMILL_ATTEMPT": str(run.attempt),
                **run.variables()}

    def emit(self, data: Any) -> None:
        """Streams output. Like a pipe, it blocks while the caller is not reading."""
        text = _json.encode(data)
        if run := current_run():
            run.tell("output", text)

    def progress(self, fraction: float, note: str = "") -> None:
        if run := current_run():
            run.tell("progress", _json.encode([float(fraction), _json.readable(str(note))]))

    def spawn(self, task: str, args: Any = None, **options: Any) -> None:
        """Makes a child. A run that starts again from the top makes no second one."""
        head = _json.encode(to_protocol({"task": task, **options}))
        _required_run("spawn").spawn(head, "{}" if args is None else _json.encode(args))

    def gather(self) -> Children:
        """Returns once all children have ended. Until then it ends the run, to be started again."""
        run = _required_run("job.gather")
        return Children(run, run.ask("job.gather", "{}"))

    def checkpoint(self, data: Any) -> None:
        """Keeps a value for later runs and attempts. A durable job's is on disk on return."""
        text = _json.encode({"data": data})
        if run := current_run():
            run.ask("job.checkpoint", text)

    def last_checkpoint(self) -> Any:
        """None until there is one."""
        run = current_run()
        return run.ask("job.last_checkpoint", "{}")["data"] if run else None


job = CurrentJob()

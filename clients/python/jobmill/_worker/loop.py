"""The event loop that a process's coroutines share."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from .._job import running
from .._running import Entry
from .frameworks import Framework
from .runs import Board, WorkerRun

LOOP = -1  # in place of a thread's number


class JobLoop:
    """Its public methods are for the reading thread."""

    def __init__(self, board: Board, framework: Framework) -> None:
        self._board = board
        self._framework = framework
        self._loop = asyncio.new_event_loop()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        # Also of the tasks that jobs have made, so that one which blocks the loop is found.
        self._numbers: WeakKeyDictionary[asyncio.Task[Any], int] = WeakKeyDictionary()
        self._loop.set_task_factory(self._make_task)
        self._will_flush = False

    def serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._board.link.send(
            "thread", LOOP, f"[{threading.get_native_id()},{threading.get_ident()}]")
        while True:
            try:
                self._loop.run_forever()  # a job may stop it
            except (SystemExit, KeyboardInterrupt):
                pass  # from a job's own task, whose waiter gets it too

    def give(self, entry: Entry, jobs: Iterable[tuple[int, str]]) -> None:
        self._loop.call_soon_threadsafe(self._start, entry, jobs)

    def cancel(self, number: int) -> None:
        self._loop.call_soon_threadsafe(self._cancel, number)

    def ping(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.call_soon, self._board.link.send, "pong", LOOP)

    def job_at_work(self) -> int | None:
        """The job that has the loop now."""
        current = asyncio.current_task(self._loop)
        return self._numbers.get(current) if current else None

    def _make_task(
        self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any
    ) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        if isinstance(run := running.get(), WorkerRun):
            self._numbers[task] = run.number
        return task

    def _start(self, entry: Entry, jobs: Iterable[tuple[int, str]]) -> None:
        for number, line in jobs:
            asyncio.Task(self._run(entry, number, line), loop=self._loop)

    def _cancel(self, number: int) -> None:
        if number in self._tasks:
            self._tasks[number].cancel()

    async def _run(self, entry: Entry, number: int, line: str) -> None:
        # Only now, since a task that is cancelled before its first step would never report.
        task = asyncio.current_task()
        assert task
        self._tasks[number] = task
        self._numbers[task] = number
        run = WorkerRun(self._board, number)
        run.share_loop()
        running.set(run)
        try:
            call = self._framework.around_coroutine(entry.call_on_loop)
            run.succeed(None if run.is_cancelled() else await call(run, run.begin(line), run.room))
        except BaseException as error:
            run.fail(error)
        del self._tasks[number]
        if not self._will_flush:
            self._will_flush = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._will_flush = False
        self._board.link.flush()

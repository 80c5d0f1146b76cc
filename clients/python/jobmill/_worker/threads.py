"""A thread that runs batches of jobs, one after another."""

from __future__ import annotations

import resource
import threading
import time
from collections import deque
from contextlib import suppress
from queue import SimpleQueue

from .._job import running
from .._running import Entry
from .frameworks import Framework
from .runs import Board, WorkerRun


class JobThread:
    def __init__(self, board: Board, framework: Framework, number: int) -> None:
        self._board = board
        self._framework = framework
        self._number = number
        self._batches: SimpleQueue[tuple[Entry, deque[tuple[int, str]]] | None] = SimpleQueue()
        self._unstarted: deque[tuple[int, str]] = deque()
        self._recalling = threading.Lock()

    def give(self, entry: Entry, jobs: deque[tuple[int, str]]) -> None:
        self._unstarted = jobs
        self._batches.put((entry, jobs))

    def dismiss(self) -> None:
        self._batches.put(None)

    def recall(self) -> None:
        """For the reading thread. Each job is popped once, by it or by this one."""
        with self._recalling, suppress(IndexError):
            while True:
                self._board.link.post(f'["returned",{self._unstarted.pop()[0]},null]\n')
        self._board.link.flush()

    def serve(self) -> None:
        link = self._board.link
        link.send("thread", self._number, f"[{threading.get_native_id()},{threading.get_ident()}]")
        while batch := self._batches.get():
            before = resource.getrusage(resource.RUSAGE_THREAD)
            cpu_before = time.thread_time_ns()
            start = time.perf_counter_ns()
            count = self._run(*batch)
            wall = time.perf_counter_ns() - start
            cpu = time.thread_time_ns() - cpu_before
            after = resource.getrusage(resource.RUSAGE_THREAD)
            sleeps = after.ru_nvcsw - before.ru_nvcsw
            faults = after.ru_minflt - before.ru_minflt
            del batch  # or an idle thread would keep its last arguments
            with self._recalling:  # every job must be accounted for before this
                link.post(f'["idle",{self._number},[{count},{wall},{cpu},{sleeps},{faults}]]\n')
            link.flush()
        self._framework.leave_thread()

    def _run(self, entry: Entry, jobs: deque[tuple[int, str]]) -> int:
        board = self._board
        call = self._framework.around(entry.call)
        count = 0
        while True:
            try:
                number, line = jobs.popleft()
            except IndexError:
                break
            count += 1
            run = WorkerRun(board, number)
            running.set(run)
            try:
                is_wanted = not board.cancelled or number not in board.cancelled
                run.succeed(call(run, run.begin(line)) if is_wanted else None)
            except BaseException as error:
                run.fail(error)
        running.set(None)
        return count

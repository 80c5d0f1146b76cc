"""Loads the plugin, and then does what the runner's messages say."""

from __future__ import annotations

import faulthandler
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .. import _json
from .._running import Entry
from . import loading, streams
from .frameworks import Framework, framework_in_use
from .link import Link, leave
from .loop import LOOP, JobLoop
from .runs import Board
from .threads import JobThread

VERSION = 2

_SOURCE_DESCRIPTOR = 4
_FAULTS_DESCRIPTOR = 5
_MAIN_THREAD = 0
_TIME_TO_STOP = 1


class Worker:
    """A thread reads messages and runs no job, so that the main one can run those that need it."""

    def __init__(self, link: Link, entries: list[Entry], framework: Framework) -> None:
        self._link = link
        self._entries = entries
        self._framework = framework
        self._board = Board(link)
        self._threads = {_MAIN_THREAD: JobThread(self._board, framework, _MAIN_THREAD)}
        self._loop: JobLoop | None = None

    def serve(self) -> None:
        main = self._threads[_MAIN_THREAD]
        threading.Thread(target=self._read, name="jobmill-link", daemon=True).start()
        main.serve()

    def _read(self) -> None:
        handlers: dict[str, Callable[..., object]] = {
            "run": self._run,
            "add": self._add_thread,
            "dismiss": self._dismiss,
            "recall": self._recall,
            "cancel": self._cancel,
            "forget": self._board.cancelled.discard,
            "answer": self._board.deliver,
            "ping": self._ping,
        }
        try:
            while message := self._link.read_message():
                handlers[message[0]](*message[1:])
        except BaseException as error:
            os.write(2, f"jobmill's worker has failed: {error!r}\n".encode())
            leave(1)
        self._threads[_MAIN_THREAD].dismiss()
        time.sleep(_TIME_TO_STOP)
        leave()

    def _add_thread(self, number: int) -> None:
        try:
            if number == LOOP:
                self._loop = JobLoop(self._board, self._framework)
                serve = self._loop.serve
            else:
                self._threads[number] = JobThread(self._board, self._framework, number)
                serve = self._threads[number].serve
            threading.Thread(target=serve, name=f"jobmill-{number}", daemon=True).start()
        except (RuntimeError, OSError):
            if number == LOOP:
                self._loop = None
            self._threads.pop(number, None)
            self._link.send("thread", number)

    def _dismiss(self, number: int) -> None:
        if thread := self._threads.pop(number, None):
            thread.dismiss()

    def _recall(self, number: int) -> None:
        if thread := self._threads.get(number):
            thread.recall()

    def _run(self, thread: int, task: int, numbers: list[int], size: int) -> None:
        jobs = deque(zip(numbers, self._link.read_lines(size)))
        if thread == LOOP and self._loop:
            self._loop.give(self._entries[task], jobs)
        elif thread in self._threads:
            self._threads[thread].give(self._entries[task], jobs)
        else:  # it could not be made
            for number in numbers:
                self._link.send("returned", number)
            if thread != LOOP:
                self._link.send("idle", thread, "[0,0,0,0,0]")

    def _cancel(self, number: int) -> None:
        self._board.cancelled.add(number)
        if self._loop:
            self._loop.cancel(number)

    def _ping(self, target: int) -> None:
        if target == LOOP and self._loop:
            self._loop.ping()
            return
        at_work = self._loop.job_at_work() if self._loop else None
        self._link.send("pong", target, "null" if at_work is None else f"[{at_work}]")


def _load(setup: dict[str, Any]) -> list[Entry]:
    if setup["version"] != VERSION:
        raise loading.Unfit("Jobmill has been upgraded under this daemon; use `jobmill restart`")
    loading.prepare(setup["settings"])
    threading.stack_size(setup["stack_size"])
    size = os.fstat(_SOURCE_DESCRIPTOR).st_size
    source = os.pread(_SOURCE_DESCRIPTOR, size, 0)
    os.close(_SOURCE_DESCRIPTOR)
    if setup["module"]:
        loading.import_application(setup["module"])
    else:
        loading.import_source(setup["plugin"], os.fsdecode(setup["path"]), source)
    return loading.find_entries()


def main(words: list[str]) -> None:
    link = Link()
    os.set_inheritable(_FAULTS_DESCRIPTOR, False)
    faulthandler.enable(_FAULTS_DESCRIPTOR, all_threads=True)
    os.register_at_fork(after_in_child=faulthandler.disable)
    streams.capture_prints()
    try:
        entries = _load(link.read_message())
        framework = framework_in_use()
        ready = _json.encode({"tasks": [loading.describe(entry) for entry in entries],
                              "holds_connections": framework.holds_connections})
    except BaseException as error:
        refusal = {"message": _json.readable(loading.describe_load_error(error)),
                   "is_final": isinstance(error, (SyntaxError, loading.Unfit))}
        link.send("refused", 0, _json.encode(refusal))
        leave(1)
    streams.unbuffer_prints()
    streams.capture_log()
    link.send("ready", 0, ready)
    Worker(link, entries, framework).serve()

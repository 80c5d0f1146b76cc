"""Calls a task's function for a job, and describes how that failed. It does no I/O of its own."""

from __future__ import annotations

import asyncio
import inspect
import os
import re
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from . import _json
from ._errors import PermanentError, RetryAfter
from ._job import Run
from ._tasks import Task

_PACKAGE = os.path.dirname(__file__) + os.sep
_LONGEST_MESSAGE = 4000
_LONGEST_BACKTRACE = 8000
_BETWEEN_LOOKS_FOR_CANCEL = 0.05
_NOT_TEXT = (int, float, bool, "int", "float", "bool")
_LAZY = frozenset([GeneratorType, CoroutineType, AsyncGeneratorType])


class BadArguments(PermanentError):
    """Another attempt would get the same."""


class Entry:
    """A task as jobs call it."""

    def __init__(self, task: Task[Any, Any, Any]) -> None:
        self.task = task
        self._function = task.function
        self._not_text = [each.name for each in task.signature.parameters.values()
                          if each.annotation in _NOT_TEXT]
        self.is_async = (inspect.iscoroutinefunction(task.function)
                         or inspect.isasyncgenfunction(task.function))

    def call(self, run: Run, args: Any) -> Any:
        """Gives the job's value. A coroutine gets a loop of its own."""
        value = self._start(args)
        if value.__class__ not in _LAZY:
            return value
        if isinstance(value, GeneratorType):
            return _drain(run, value)
        return asyncio.run(_finish_alone(run, value))

    async def call_on_loop(self, run: Run, args: Any, room: Callable[[], Awaitable[None]]) -> Any:
        """`room` is awaited after each piece of output that it yields."""
        return await _finish(run, self._start(args), room)

    def _start(self, args: Any) -> Any:
        try:
            if args.__class__ is list:
                if self._not_text and str in map(type, args):
                    self._check_types(self.task.signature.bind(*args).arguments)
                return self._function(*args)
            if args.__class__ is not dict:
                return self._start([args])
            if self._not_text:
                self._check_types(args)
            return self._function(**args)
        except TypeError:
            self._check_signature(args)
            raise

    def _check_types(self, args: Mapping[str, Any]) -> None:
        """The command line's `n=3` is text, with which the task would go wrong in silence."""
        for name in self._not_text:
            if isinstance(args.get(name), str):
                text = args[name][:100]
                typed = text if re.fullmatch(r"true|false|-?\d+(\.\d+)?", text) else "VALUE"
                raise BadArguments(f"{name} is the text {text!r}, which its annotation "
                                   f"rules out; on the command line, write {name}:={typed}")

    def _check_signature(self, args: Any) -> None:
        try:
            if isinstance(args, dict):
                self.task.signature.bind(**args)
            else:
                self.task.signature.bind(*(args if isinstance(args, list) else [args]))
        except TypeError as error:
            raise BadArguments(f"{error}, for {self.task.name}{self.task.signature}") from None


def _drain(run: Run, generator: GeneratorType[Any, Any, Any]) -> Any:
    try:
        while not run.is_cancelled():
            try:
                data = next(generator)
            except StopIteration as end:
                return end.value
            run.tell("output", _json.encode(data))
        return None
    finally:
        generator.close()


async def _at_once() -> None:
    pass


async def _finish(run: Run, started: Any, room: Callable[[], Awaitable[None]]) -> Any:
    if not isinstance(started, AsyncGeneratorType):
        return await started
    try:
        async for data in started:
            run.tell("output", _json.encode(data))
            await room()
            if run.is_cancelled():
                break
    finally:
        await started.aclose()
    return None


async def _finish_alone(run: Run, started: Any) -> Any:
    work = asyncio.ensure_future(_finish(run, started, _at_once))
    while not work.done():
        await asyncio.wait([work], timeout=_BETWEEN_LOOKS_FOR_CANCEL)
        if run.is_cancelled():
            work.cancel()
            break
    return await work


def headline_of(error: BaseException) -> str:
    """As the last line of its traceback."""
    kind = type(error)
    is_known = kind.__module__.partition(".")[0] in ("builtins", "jobmill")
    name = kind.__qualname__ if is_known else f"{kind.__module__}.{kind.__qualname__}"
    try:
        text = str(error)
    except Exception:
        text = "<its str() failed>"
    return _json.readable(f"{name}: {text}" if text else name)[:_LONGEST_MESSAGE]


def is_users_code(filename: str) -> bool:
    return not filename.startswith((_PACKAGE, "<frozen importlib"))


def backtrace_of(error: BaseException) -> str:
    """Without this package's frames. Of a long one, the end is kept."""
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [frame for frame in described.stack if is_users_code(frame.filename)]
    if not described.stack:
        return ""
    lines = (line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "...\n"
             for line in described.format())
    return _json.readable("".join(lines).rstrip())[-_LONGEST_BACKTRACE:]


def describe_failure(error: BaseException) -> dict[str, Any]:
    failure = {"message": headline_of(error), "backtrace": "",
               "permanent": isinstance(error, PermanentError)}
    with suppress(Exception):  # an exception's attributes are the application's code
        failure["backtrace"] = backtrace_of(error)
        if isinstance(error, RetryAfter):
            # Zero would stand for the usual backoff, and JSON has no infinity.
            failure["retry_after"] = min(error.seconds, 1e9) if error.seconds > 0 else 1e-6
    return failure

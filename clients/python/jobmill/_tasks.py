"""The decorator that makes a function a task, and what callers do with one."""

from __future__ import annotations

import copy
import functools
import inspect
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar, overload

from . import _defaults
from ._async_client import AsyncHandle
from ._calls import JobCalls, ids
from ._client import Handle
from ._job import job

if sys.version_info >= (3, 10):
    from typing import ParamSpec
else:
    ParamSpec = TypeVar

Params = ParamSpec("Params")
Returned = TypeVar("Returned")  # by a plain call
Value = TypeVar("Value")  # of a job
Yielded = TypeVar("Yielded")

# By name and place, so that a module that is reloaded replaces its own.
registry: dict[tuple[str, str], Task[Any, Any, Any]] = {}
made_twice: set[str] = set()  # names that one import of a module has given to two functions


class Task(Generic[Params, Returned, Value]):
    """A function that can also be run as a job."""

    def __init__(
        self, function: Callable[..., Any], name: str, threads: bool, defaults: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = name
        self.is_safe_on_threads = threads
        self.defaults = defaults
        self.job_options: dict[str, Any] = {}
        self.signature = inspect.signature(function)
        self._fitting_count = -1  # of arguments by position, as last seen
        place = f"{function.__module__}.{getattr(function, '__qualname__', name)}"
        self._import = getattr(sys.modules.get(function.__module__), "__spec__", None)
        earlier = registry.get((name, place))
        if earlier and earlier.function is not function and earlier._import is self._import:
            made_twice.add(name)
        registry[name, place] = self

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def __call__(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Returned:
        returned: Returned = self.function(*args, **kwargs)
        return returned

    def options(self, **options: Any) -> Task[Params, Returned, Value]:
        """The same task, with these options for the jobs that are made from it."""
        changed = copy.copy(self)
        changed.job_options = {**self.job_options, **options}
        return changed

    def run(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Value:
        """Runs an attached job, and gives its value or raises JobFailed."""
        value: Value = _defaults.client.run(self.name, self.pack(args, kwargs), **self.job_options)
        return value

    def submit(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Handle[Value]:
        """Makes a durable job, and returns once that is on disk."""
        return _defaults.client.submit(self.name, self.pack(args, kwargs), **self.job_options)

    def map(self, many_args: Iterable[Any]) -> list[Value]:
        """Each of `many_args` is a tuple, list or dict of arguments, or else the only one."""
        packed = ([None] if args is None else args for args in many_args)
        return _defaults.client.map(self.name, packed, **self.job_options)

    async def arun(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Value:
        client = _defaults.async_client
        value: Value = await client.run(self.name, self.pack(args, kwargs), **self.job_options)
        return value

    async def asubmit(self, /, *args: Params.args, **kwargs: Params.kwargs) -> AsyncHandle[Value]:
        client = _defaults.async_client
        return await client.submit(self.name, self.pack(args, kwargs), **self.job_options)

    def submit_on_commit(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Handle[Value]:
        """Submits once Django's transaction has committed, and not at all if it rolls back."""
        from django.db import transaction

        options = {"request_id": ids.next(), **self.job_options}
        database = options.pop("using", None)
        call = JobCalls("submit", self.name, options).make(self.pack(args, kwargs))
        client = _defaults.client
        handle: Handle[Value] = client.handle(options["request_id"])

        def submit() -> None:
            handle.request_id = client._result(call)["request_id"]  # another's, if it joined one

        transaction.on_commit(submit, using=database)
        return handle

    def spawn(self, /, *args: Params.args, **kwargs: Params.kwargs) -> None:
        """Makes a child of the running job."""
        job.spawn(self.name, self.pack(args, kwargs), **self.job_options)

    def pack(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A job's arguments are a list or an object. Raises TypeError as a plain call would."""
        if not kwargs and len(args) == self._fitting_count:
            return args  # binding takes longer than the rest of a call
        bound = self.signature.bind(*args, **kwargs)
        if not kwargs:
            self._fitting_count = len(args)
            return args
        if not args:
            return kwargs
        if not bound.kwargs:
            return bound.args
        parameters = list(self.signature.parameters.values())[:len(args)]
        if any(each.kind is not each.POSITIONAL_OR_KEYWORD for each in parameters):
            raise TypeError(f"give the arguments of {self.name} all by position or all by name")
        return {**{each.name: arg for each, arg in zip(parameters, args)}, **kwargs}


class _Decorator(Protocol):
    @overload
    def __call__(  # type: ignore[misc]
        self, function: Callable[Params, Coroutine[Any, Any, Value]], /
    ) -> Task[Params, Coroutine[Any, Any, Value], Value]: ...

    @overload
    def __call__(  # type: ignore[misc]
        self, function: Callable[Params, Generator[Yielded, None, Value]], /
    ) -> Task[Params, Generator[Yielded, None, Value], Value]: ...

    @overload
    def __call__(  # type: ignore[misc]
        self, function: Callable[Params, Iterator[Yielded]], /
    ) -> Task[Params, Iterator[Yielded], None]: ...

    @overload
    def __call__(  # type: ignore[misc]
        self, function: Callable[Params, AsyncIterator[Yielded]], /
    ) -> Task[Params, AsyncIterator[Yielded], None]: ...

    @overload
    def __call__(self, function: Callable[Params, Value], /) -> Task[Params, Value, Value]: ...

    @overload
    def __call__(
        self, *, name: str | None = None, threads: bool = True, **defaults: Any
    ) -> _Decorator: ...


def _task(
    function: Any = None, /, *, name: str | None = None, threads: bool = True, **defaults: Any
) -> Any:
    """Makes a function, a generator or an `async def` a task.

    `name` is the function's unless it is given. With `threads=False`, each job has a process to
    itself. The rest are as under `tasks.NAME` in the settings: retries, timeout, backoff, rerun,
    priority, concurrency, rate, per_key, needs and so on.
    """
    if function is None:
        return functools.partial(_task, name=name, threads=threads, **defaults)
    if not callable(function):
        raise TypeError(f"@task takes only named options, as in @task(name={function!r})")
    return Task(function, name or function.__name__, threads, defaults)


task: _Decorator = _task

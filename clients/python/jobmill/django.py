"""A backend for `django.tasks`, from Django 6.

    TASKS = {"default": {"BACKEND": "jobmill.django.Backend"}}

A task's name in Jobmill is its dotted path, and a queue's name becomes the job's tag.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.conf import settings
from django.tasks import TaskContext, TaskResult, TaskResultStatus, signals
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.base import TaskError
from django.tasks.exceptions import TaskResultDoesNotExist
from django.utils import timezone
from django.utils.json import normalize_json
from django.utils.module_loading import import_string

from . import _defaults
from ._client import Client
from ._errors import Refused
from ._job import job
from ._running import backtrace_of
from ._tasks import Task

_STATUSES = {"waiting": "READY", "queued": "READY", "running": "RUNNING", "succeeded": "SUCCESSFUL",
             "failed": "FAILED", "cancelled": "FAILED"}


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    time = datetime.fromisoformat(text)
    return time if settings.USE_TZ else timezone.make_naive(time)


def _task_error(error: dict[str, Any]) -> Any:
    """The message of a Python exception starts with the path of its class."""
    path = "jobmill.JobFailed"
    if error.get("kind") == "exception":
        path = error["message"].partition(":")[0]
    if "." not in path:
        is_ours = path in ("PermanentError", "RetryAfter")
        path = f"{'jobmill' if is_ours else 'builtins'}.{path}"
    return TaskError(exception_class_path=path,
                     traceback=error.get("backtrace") or error.get("message", ""))


class Backend(BaseTaskBackend):  # type: ignore[misc]
    """OPTIONS may have `address`, and defaults for its tasks as @jobmill.task takes them."""

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        self._task_defaults = dict(self.options)
        address = self._task_defaults.pop("address", None)
        token = self._task_defaults.pop("token", None)
        self._own_client = Client(address, token=token) if address else None

    @property
    def _client(self) -> Client:
        return self._own_client or _defaults.client

    def validate_task(self, task: Any) -> None:
        """Django calls this as each task is defined, which is how a worker learns of it."""
        super().validate_task(task)

        def on_thread(args: list[Any], kwargs: dict[str, Any]) -> Any:
            with self._signalled(task, args, kwargs) as (context, values):
                values.append(normalize_json(task.func(*context, *args, **kwargs)))
            return values[0]

        async def on_loop(args: list[Any], kwargs: dict[str, Any]) -> Any:
            with self._signalled(task, args, kwargs) as (context, values):
                values.append(normalize_json(await task.func(*context, *args, **kwargs)))
            return values[0]

        function = on_loop if inspect.iscoroutinefunction(task.func) else on_thread
        function.__doc__ = task.func.__doc__
        defaults = dict(self._task_defaults)
        Task(function, task.module_path, defaults.pop("threads", True), defaults)

    def enqueue(self, task: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        super().validate_task(task)
        packed = normalize_json({"args": args, "kwargs": kwargs})
        handle = self._client.submit(task.module_path, packed, priority=int(task.priority),
                                     at=task.run_after, tag=task.queue_name)
        result = self._result(task, {"request_id": handle.request_id, "state": "queued",
                                     "args": packed}, enqueued_at=timezone.now())
        signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> Any:
        try:
            record = self._client.call("get", request_id=result_id)
            task = import_string(record["task"])
        except Refused as error:
            if error.reason != "unknown_job":
                raise
            raise TaskResultDoesNotExist(result_id) from None
        except ImportError:
            raise TaskResultDoesNotExist(result_id) from None
        task = task.using(priority=record.get("priority"), queue_name=record.get("tag"),
                          run_after=_time(record.get("at")), backend=self.alias)
        return self._result(task, record)

    def _result(self, task: Any, record: dict[str, Any], **times: Any) -> Any:
        errors = list(record.get("errors", []))
        if record["state"] in ("failed", "cancelled"):
            errors = [each for each in errors if each["attempt"] < record["attempts"]]
            errors.append(record.get("error", {"message": "it was cancelled"}))
        started = times.get("started_at") or _time(record.get("started_at"))
        first_started = _time(errors[0].get("started_at")) if errors else None
        result = TaskResult(
            task=task, id=record["request_id"], status=TaskResultStatus(_STATUSES[record["state"]]),
            enqueued_at=times.get("enqueued_at") or _time(record.get("created_at")),
            started_at=first_started or started, last_attempted_at=started,
            finished_at=times.get("finished_at") or _time(record.get("finished_at")),
            args=record["args"]["args"], kwargs=record["args"]["kwargs"], backend=self.alias,
            errors=[_task_error(each) for each in errors],
            worker_ids=[record.get("host", "jobmill")] * record.get("attempts", 0))
        object.__setattr__(result, "_return_value", record.get("value"))  # as Django's backends do
        return result

    @contextmanager
    def _signalled(
        self, task: Any, args: list[Any], kwargs: dict[str, Any]
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        """Gives the task's context if it takes one, and a list for its value."""
        record = {"request_id": job.request_id, "attempts": job.attempt, "state": "running",
                  "args": {"args": args, "kwargs": kwargs}}
        started = timezone.now()
        result = self._result(task, record, started_at=started)
        signals.task_started.send(type(self), task_result=result)

        def finish(**ending: Any) -> None:
            ended = self._result(task, record | ending, started_at=started,
                                 finished_at=timezone.now())
            signals.task_finished.send(type(self), task_result=ended)

        values: list[Any] = []
        try:
            yield [TaskContext(task_result=result)] if task.takes_context else [], values
        except Exception as error:
            kind = type(error)
            finish(state="failed", error={"kind": "exception", "backtrace": backtrace_of(error),
                                          "message": f"{kind.__module__}.{kind.__qualname__}"})
            raise
        finish(state="succeeded", value=values[0])

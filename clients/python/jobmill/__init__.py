"""Tasks and a client for Jobmill. docs/python.md is the manual."""

from ._async_client import AsyncClient, AsyncHandle
from ._client import Client, Handle
from ._defaults import set_address
from ._errors import (
    Disconnected,
    Error,
    JobFailed,
    PermanentError,
    Refused,
    RetryAfter,
    Timeout,
)
from ._job import Children, job, settings
from ._tasks import Task, task

__all__ = [
    "AsyncClient",
    "AsyncHandle",
    "Children",
    "Client",
    "Disconnected",
    "Error",
    "Handle",
    "JobFailed",
    "PermanentError",
    "Refused",
    "RetryAfter",
    "Task",
    "Timeout",
    "job",
    "set_address",
    "settings",
    "task",
]

"""Tests of an application, with no daemon.

Jobs run on the calling thread, once each, whatever their delays, limits and retries. Arguments
and values pass through JSON, so what would fail in production fails here.
"""

from __future__ import annotations

import os
from typing import Any

from . import _json
from ._local import LocalDaemon, LocalJob
from ._options import to_protocol
from ._tasks import Task

__all__ = ["LocalDaemon", "LocalJob", "run"]


def run(task: Task[Any, Any, Any], /, *args: Any, **kwargs: Any) -> LocalJob:
    """Runs one job with its children, and gives all that it did. What it submits does not run."""
    packed = _json.decode(_json.encode(task.pack(args, kwargs)))
    options = {"cwd": os.getcwd(), **to_protocol(task.job_options)}
    with LocalDaemon() as daemon:
        job = LocalJob(daemon, task.name, packed, options)
        job.run()
    return job

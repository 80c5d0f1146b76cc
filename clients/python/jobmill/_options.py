"""Turns job options from their natural form in Python into the protocol's."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

_CALLBACKS = ("on_success", "on_failure", "on_finish")
_PREREQUISITES = ("after", "after_finished")


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: _plain(member) for name, member in value.items()}
    return value


def seconds_to_wait(timeout: float | timedelta | None) -> float | None:
    return None if timeout is None or timeout == math.inf else max(_plain(timeout), 0)


def _callback(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"task": value}
    if isinstance(value, Mapping):
        return to_protocol(value)
    return {"task": value.name, **to_protocol(value.job_options)}


def _request_ids(value: Any) -> list[str]:
    jobs = [value] if isinstance(value, str) or hasattr(value, "request_id") else value
    return [getattr(each, "request_id", each) for each in jobs]


def to_protocol(options: Mapping[str, Any]) -> dict[str, Any]:
    """An option that is None is left out. Unknown ones are left for the daemon to refuse."""
    converted = {}
    for name, value in options.items():
        if name == "args":
            converted[name] = value
        elif value is None:
            continue
        elif name in _CALLBACKS:
            converted[name] = _callback(value)
        elif name in _PREREQUISITES:
            converted[name] = _request_ids(value)
        elif name == "cwd" and isinstance(value, os.PathLike):
            converted[name] = os.path.abspath(value)
        else:
            converted[name] = _plain(value)
    return converted

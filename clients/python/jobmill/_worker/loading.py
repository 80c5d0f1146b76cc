"""Imports a plugin, and lists its tasks."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import linecache
import os
import sys
import traceback
from types import ModuleType
from typing import Any

from .. import _job, _tasks
from .._options import to_protocol
from .._running import Entry, headline_of, is_users_code
from .frameworks import set_up_django
from .parameters import parameters_of


class Unfit(Exception):
    """The import has worked, and what it gave will not do."""


def import_source(name: str, path: str, source: bytes) -> None:
    """From a copy, while tracebacks name the file and show the copy's lines."""
    code = compile(source, path, "exec", dont_inherit=True)
    lines = importlib.util.decode_source(source).splitlines(keepends=True)
    linecache.cache[path] = len(source), None, lines, path
    # With its bare name, email.py would hide the standard library's.
    module = ModuleType("plugin_" + name.replace(".", "_"))
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(code, module.__dict__)


def import_application(module: str) -> None:
    sys.path.insert(0, os.getcwd())
    set_up_django()
    importlib.import_module(module)


def prepare(settings: Any) -> None:
    sys.dont_write_bytecode = True  # the folders are not the daemon's
    _job.plugin_settings = settings


def find_entries() -> list[Entry]:
    places: dict[str, str] = {}
    for name, place in _tasks.registry:
        if places.setdefault(name, place) != place:
            raise Unfit(f"{places[name]} and {place} are both the task {name!r}; give one a name=")
    if _tasks.made_twice:
        raise Unfit(f"two functions are the task {min(_tasks.made_twice)!r}; give each a name=")
    if not places:
        raise Unfit("it has no tasks; put @task from jobmill above a function")
    return [Entry(task) for task in _tasks.registry.values()]


def describe(entry: Entry) -> dict[str, Any]:
    task = entry.task
    way = "loop" if entry.is_async else "thread"
    return {"name": task.name,
            "description": (inspect.getdoc(task.function) or "").partition("\n")[0],
            "way": way if task.is_safe_on_threads else "alone",
            "parameters": parameters_of(task.signature),
            "defaults": to_protocol(task.defaults)}


def describe_load_error(error: BaseException) -> str:
    """Leads with the file and the line."""
    if isinstance(error, Unfit):
        return str(error)
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    libraries = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)
              if is_users_code(frame.filename) and not frame.filename.startswith(libraries)]
    own = [frame for frame in frames if "-packages/" not in frame.filename] or frames
    place = f"{own[-1].filename}:{own[-1].lineno}: " if own else ""
    return place + headline_of(error)

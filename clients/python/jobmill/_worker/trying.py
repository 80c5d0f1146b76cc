"""`jobmill try` for a Python file: one job in this process, with no daemon."""

from __future__ import annotations

import difflib
import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from .. import _json
from .._local import LocalDaemon, LocalJob
from . import loading
from .frameworks import set_up_django

_FAILURE = 1
_WRONG_USAGE = 2


def _complain(code: int, message: str) -> NoReturn:
    shown = "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1]
                    for letter in message)
    print(f"jobmill: {shown}", file=sys.stderr)
    sys.exit(code)


def _show(is_raw: bool, kind: str, data: Any) -> None:
    if kind == "output":
        print(_json.encode(data), flush=True, file=sys.stderr if is_raw else sys.stdout)
    else:
        print(f"{data[0]:.0%} {ascii(data[1])[1:-1]}", file=sys.stderr)


def main(words: list[str]) -> None:
    file, name, args_file, settings_file, form = words
    is_raw = form == "raw"
    loading.prepare(_json.decode(Path(settings_file).read_text("utf-8").strip()))
    try:
        sys.path.insert(0, os.getcwd())
        set_up_django()
        loading.import_source(Path(file).stem, file, Path(file).read_bytes())
        names = [entry.task.name for entry in loading.find_entries()]
    except (Exception, SystemExit) as error:
        _complain(_WRONG_USAGE, f"cannot load {file}: {loading.describe_load_error(error)}")
    if name not in names:
        near = difflib.get_close_matches(name, names, 1)
        _complain(_WRONG_USAGE, f"{file} has no task {name!r}"
                  + (f"; did you mean {near[0]!r}?" if near else ""))
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    args = _json.decode(Path(args_file).read_text("utf-8").strip())
    with LocalDaemon() as daemon:
        job = LocalJob(daemon, name, args, {"cwd": os.getcwd()}, listener=partial(_show, is_raw))
        job.run()
    if job.error:
        cause = f"{job.error['message']}\n{job.error['backtrace']}".strip()
        _complain(_FAILURE, f"{name} failed: {cause}")
    if is_raw and isinstance(job.value, (str, bytes)):
        sys.stdout.buffer.write(job.value.encode() if isinstance(job.value, str) else job.value)
    elif not is_raw or job.value is not None:
        print(_json.encode(job.value))

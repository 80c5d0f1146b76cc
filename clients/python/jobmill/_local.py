"""Runs jobs on the calling thread, with no daemon. Serves jobmill.testing and `jobmill try`."""

from __future__ import annotations

import contextvars
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from . import _json, _stand_in, _tasks
from ._calls import Call, ids
from ._errors import PermanentError, RunEnds, refusal
from ._job import Run, running
from ._running import Entry, describe_failure

_GREATEST_DEPTH = 100


def _find_entry(name: str) -> Entry | None:
    tasks = [task for task in _tasks.registry.values() if task.name == name]
    return Entry(tasks[-1]) if tasks else None


class LocalJob:
    """A job and all that it has done. Arguments and values have been through JSON."""

    def __init__(
        self,
        daemon: LocalDaemon,
        task: str,
        args: Any,
        options: Mapping[str, Any],
        listener: Callable[[str, Any], None] | None = None,
    ) -> None:
        self.task = task
        self.args = args
        self.options = dict(options)
        self.request_id: str = self.options.pop("request_id", None) or ids.next()
        self.state = "queued"
        self.value: Any = None
        self.error: dict[str, Any] | None = None
        self.exception: BaseException | None = None
        self.output: list[Any] = []
        self.progress: list[tuple[float, str]] = []
        self.children: list[LocalJob] = []
        self.checkpoint: Any = None
        self._daemon = daemon
        self._listener = listener
        self._depth = 0
        self._made: Counter[str] = Counter()
        self._spawned_at_checkpoint: Counter[str] = Counter()

    def __repr__(self) -> str:
        return f"<{self.state} job of {self.task} with {self.args!r}>"

    @property
    def succeeded(self) -> bool:
        return self.state == "succeeded"

    def outcome(self) -> dict[str, Any]:
        outcome = {"request_id": self.request_id, "state": self.state,
                   "attempts": int(self.state in ("succeeded", "failed"))}
        if self.error:
            return {**outcome, "error": self.error}
        return {**outcome, "value": self.value} if self.succeeded else outcome

    def run(self) -> None:
        """Once, with no retries. Its children run one by one after each of its runs."""
        if self.state != "queued":
            return
        self.state = "running"
        prerequisites = self._run_prerequisites()
        while self.state == "running":
            contextvars.copy_context().run(self._run_once, _LocalRun(self, prerequisites))
            for child in self.children if self.state != "failed" else []:
                child.run()

    def _run_prerequisites(self) -> list[dict[str, Any]]:
        needed = self.options.get("after", [])
        outcomes = []
        for request_id in [*needed, *self.options.get("after_finished", [])]:
            other = self._daemon.find(request_id)
            other.run()
            outcomes.append(other.outcome())
            if request_id in needed and not other.succeeded:
                self.state = "failed"
                self.error = {"kind": "dependency", "message": f"{request_id} did not succeed"}
        return outcomes

    def _run_once(self, run: _LocalRun) -> None:
        running.set(run)
        try:
            entry = _find_entry(self.task)
            if entry is None:
                raise PermanentError(f"no imported module has the task {self.task!r}")
            value = entry.call(run, _json.decode(_json.encode(self.args)))
            if not run.is_told_to_end:
                self.value = _json.decode(_json.encode(value))
                self.state = "succeeded"
        except RunEnds:
            pass
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            if run.is_told_to_end:  # RunEnds has come inside a group of exceptions
                return
            self.exception = error
            self.error = {"kind": "exception", **describe_failure(error)}
            self.state = "failed"
        finally:
            run.has_ended = True


class _LocalRun(Run):
    attempt = 1
    is_told_to_end = False

    def __init__(self, job: LocalJob, prerequisites: list[dict[str, Any]]) -> None:
        self._job = job
        self._spawned = job._spawned_at_checkpoint.copy()
        self.request_id = job.request_id
        self.details = {"cwd": job.options.get("cwd"), "prerequisites": prerequisites}

    def is_cancelled(self) -> bool:
        return False

    def variables(self) -> Mapping[str, str]:
        return {}

    def tell(self, kind: str, text: str) -> None:
        data = _json.decode(text)
        if kind == "output":
            self._job.output.append(data)
        else:
            self._job.progress.append((data[0], data[1]))
        if self._job._listener:
            self._job._listener(kind, data)

    def spawn(self, head: str, args: str) -> None:
        """The k-th such call of a run stands for the job's k-th such child."""
        job = self._job
        options = _json.decode(head)
        task = options.pop("task")
        if job._depth == _GREATEST_DEPTH:
            raise PermanentError(f"a tree of jobs may be {_GREATEST_DEPTH} deep")
        call = f"{task}\n{args}"
        self._spawned[call] += 1
        if self._spawned[call] <= job._made[call]:
            return
        job._made[call] += 1
        inherited = {name: job.options[name] for name in ("tag", "priority", "cwd")
                     if name in job.options}
        job.children.append(LocalJob(job._daemon, task, _json.decode(args), inherited | options))
        job.children[-1]._depth = job._depth + 1

    def ask(self, method: str, params: str) -> Any:
        job = self._job
        if method == "job.checkpoint":
            job.checkpoint = _json.decode(params)["data"]
            job._spawned_at_checkpoint = self._spawned.copy()
            return {}
        if method == "job.last_checkpoint":
            return _json.decode(_json.encode({"data": job.checkpoint}))
        if method == "job.outcomes":
            return {"outcomes": [child.outcome() for child in job.children], "cursor": None}
        states = Counter(child.state for child in job.children)
        if states["queued"]:
            self.is_told_to_end = True
            raise RunEnds
        return states


class LocalDaemon:
    """Within `with`, it takes the daemon's place for every client of this process."""

    def __init__(self) -> None:
        self.jobs: list[LocalJob] = []
        self._by_id: dict[str, LocalJob] = {}

    def __enter__(self) -> LocalDaemon:
        self._replaced, _stand_in.answer = _stand_in.answer, self._answer
        return self

    def __exit__(self, *_: object) -> None:
        _stand_in.answer = self._replaced

    def drain(self) -> None:
        """Runs the queued jobs in the order of their submits, and those that they submit."""
        for job in self.jobs:
            job.run()

    def find(self, request_id: str) -> LocalJob:
        if request_id not in self._by_id:
            raise refusal(f"there is no job {request_id!r}", "unknown_job")
        return self._by_id[request_id]

    def _add(self, call: Call, params: dict[str, Any]) -> LocalJob:
        if params.get("request_id") in self._by_id:
            return self._by_id[params["request_id"]]

        def notify(kind: str, data: Any) -> None:
            if kind == "output":
                call.notify(kind, {"seq": len(job.output), "data": data})
            else:
                call.notify(kind, {"fraction": data[0], "note": data[1]})

        job = LocalJob(self, params.pop("task"), params.pop("args"), params, notify)
        self.jobs.append(job)
        self._by_id[job.request_id] = job
        return job

    def _answer(self, call: Call) -> Any:
        message = _json.decode(call.line(0).decode())
        method, params = message["method"], message["params"]
        if method in ("run", "submit"):
            job = self._add(call, params)
        elif method in ("wait", "get", "cancel") and "request_id" in params:
            job = self.find(params["request_id"])
        else:
            raise refusal(f"this call of {method} needs a real daemon", "forbidden")
        if method in ("run", "wait"):
            job.run()
        elif method == "cancel" and job.state == "queued":
            job.state = "cancelled"
        record = {"task": job.task, "args": job.args, **job.options, **job.outcome()}
        if job.progress:
            record["progress"] = dict(zip(("fraction", "note"), job.progress[-1]))
        return record

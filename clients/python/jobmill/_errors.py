"""What the client raises, and what a task raises to say how it has failed."""

from __future__ import annotations

from datetime import timedelta
from typing import Any


class Error(Exception):
    """The base of all that the client raises."""


class Disconnected(Error, ConnectionError):
    """The daemon cannot be reached, or went away during a call that is not safe to repeat."""


class Refused(Error):
    """The daemon has refused a call. `reason` is one of the protocol's, such as `unknown_task`."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error)
        self.code: int | None = error.get("code")
        self.data: dict[str, Any] = error.get("data", {})
        self.reason: str | None = self.data.get("reason")

    def __str__(self) -> str:
        return str(self.args[0]["message"])


class Timeout(Refused, TimeoutError):
    """A wait has run out. The job goes on."""


class JobFailed(Error):
    """A job has failed or was cancelled. `outcome` is as the protocol gives it."""

    def __init__(self, outcome: dict[str, Any]) -> None:
        super().__init__(outcome)
        error = outcome.get("error", {})
        self.outcome = outcome
        self.request_id: str = outcome["request_id"]
        self.state: str = outcome["state"]
        self.kind: str | None = error.get("kind")
        self.message: str = error.get("message", "")
        self.backtrace: str = error.get("backtrace", "")
        self.hint: str = error.get("hint", "")

    def __str__(self) -> str:
        if self.kind is None:
            return f"job {self.request_id} was {self.state}"
        headline = f"job {self.request_id} failed ({self.kind}): {self.message}"
        return "\n".join(filter(None, [headline, self.hint, self.backtrace]))


class PermanentError(Exception):
    """Fails the job, whatever retries it has left."""


class RetryAfter(Exception):
    """Fails the attempt. The next one, if a retry is left, starts after this long."""

    def __init__(self, seconds: float | timedelta, message: str = "") -> None:
        super().__init__(seconds, message)
        self.seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else float(seconds)

    def __str__(self) -> str:
        return str(self.args[1] or f"it asked to be tried again after {self.seconds:g} s")


class RunEnds(BaseException):
    """Ends a run that is to start again from the top, and so passes `except Exception`."""


_UNREACHABLE = "unreachable"  # a reason that never comes from the daemon


def error_of(error: Error) -> dict[str, Any]:
    """The reverse of refusal_from."""
    if isinstance(error, Refused):
        return dict(error.args[0])
    return {"message": str(error), "data": {"reason": _UNREACHABLE}}


def refusal(message: str, reason: str) -> Error:
    return refusal_from({"code": -32000, "message": message, "data": {"reason": reason}})


def refusal_from(error: dict[str, Any]) -> Error:
    reason = error.get("data", {}).get("reason")
    if reason == _UNREACHABLE:
        return Disconnected(error["message"])
    return Timeout(error) if reason == "timeout" else Refused(error)

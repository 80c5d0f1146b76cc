"""Lets jobmill.testing take the place of the daemon for every client."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._calls import Call

# Gives a call's result.
answer: Callable[[Call], Any] | None = None

"""The clients that a task's own methods use."""

from __future__ import annotations

import os

from ._async_client import AsyncClient
from ._client import Client

client = Client()
async_client = AsyncClient()


def set_address(address: str | os.PathLike[str] | None, *, patience: float = 60) -> None:
    """Names the daemon for `task.run` and `task.submit`, in place of JOBMILL_SOCKET."""
    global client, async_client
    client = Client(address, patience=patience)
    async_client = AsyncClient(address, patience=patience)

"""The clients that a task's own methods use."""

from __future__ import annotations

import os
from typing import Any

from ._async_client import AsyncClient
from ._client import Client

client = Client()
async_client = AsyncClient()


def set_address(address: str | os.PathLike[str] | None, **options: Any) -> None:
    """Names the daemon for `task.run` and `task.submit`, with the options of Client."""
    global client, async_client
    client = Client(address, **options)
    async_client = AsyncClient(address, **options)

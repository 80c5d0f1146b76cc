"""What a web framework does around a request, done around a job."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

AsyncCall = Callable[..., Awaitable[Any]]


class Framework:
    """None at all."""

    holds_connections = False  # each thread has its own to a database

    def around(self, call: Callable[..., Any]) -> Callable[..., Any]:
        return call

    def around_coroutine(self, call: AsyncCall) -> AsyncCall:
        return call

    def leave_thread(self) -> None:
        pass


class Django(Framework):
    holds_connections = True

    def __init__(self) -> None:
        from asgiref.sync import sync_to_async
        from django import db

        self._db = db
        self._tidy_from_loop = sync_to_async(self._tidy)
        self._mend_from_loop = sync_to_async(self._close_broken)
        self._coroutines = 0
        db.connections.close_all()  # what the import has opened

    def _tidy(self) -> None:
        self._db.reset_queries()
        self._db.close_old_connections()

    def _close_broken(self) -> None:
        for connection in self._db.connections.all():
            if connection.connection and connection.errors_occurred and not connection.is_usable():
                connection.close()

    def around(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def tidily(*args: Any) -> Any:
            self._tidy()
            try:
                return call(*args)
            finally:
                self._tidy()

        return tidily

    def around_coroutine(self, call: AsyncCall) -> AsyncCall:
        """Coroutines share one connection, so a sound one is closed only while none needs it."""
        async def tidily(*args: Any) -> Any:
            self._coroutines += 1
            try:
                if self._coroutines == 1:
                    await self._tidy_from_loop()
                return await call(*args)
            except Exception:
                await self._mend_from_loop()
                raise
            finally:
                self._coroutines -= 1
                if self._coroutines == 0:
                    await self._tidy_from_loop()

        return tidily

    def leave_thread(self) -> None:
        self._db.connections.close_all()


def set_up_django() -> None:
    """For the settings that DJANGO_SETTINGS_MODULE names, or else the manage.py of this folder."""
    manage = Path("manage.py")
    script = manage.read_bytes() if manage.is_file() else b""
    if named := re.search(rb"""DJANGO_SETTINGS_MODULE["']\s*,\s*["']([\w.]+)["']""", script):
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", named[1].decode())
    if os.environ.get("DJANGO_SETTINGS_MODULE"):
        import django

        django.setup()


def framework_in_use() -> Framework:
    """Ask after the import, which may have set Django up by itself."""
    configuration = sys.modules.get("django.conf")
    return Django() if configuration and configuration.settings.configured else Framework()

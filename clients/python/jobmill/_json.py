"""JSON as Jobmill has it: compact, with no NaN, and with bytes as {"$bytes": base64}."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any


def _bytes_as_object(value: object) -> object:
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _object_as_bytes(members: dict[str, Any]) -> object:
    if len(members) == 1 and isinstance(members.get("$bytes"), str):
        with suppress(ValueError):  # then it is an object like any other
            return base64.b64decode(members["$bytes"], validate=True)
    return members


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_bytes_as_object
).encode
_decode = json.JSONDecoder().raw_decode
_decode_with_bytes = json.JSONDecoder(object_hook=_object_as_bytes).raw_decode


def encode(value: object) -> str:
    # The encoder takes longer to set up than a small job takes to run.
    if value is None:
        return "null"
    if value.__class__ is int:
        return str(value)
    return _encode(value)


def decode(text: str) -> Any:
    return (_decode_with_bytes(text) if '"$bytes"' in text else _decode(text))[0]


def to_wire(text: str) -> bytes:
    """Half a surrogate pair becomes an escape, for which the daemon refuses that one value."""
    return text.encode("utf-8", "backslashreplace")


def readable(text: str) -> str:
    """For messages, which must arrive whatever they hold."""
    return to_wire(text).decode()


def text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data

"""Lists a task's parameters, for `jobmill tasks`, completion and the dashboard's form."""

from __future__ import annotations

import inspect
import re
from contextlib import suppress
from typing import Any

from .. import _json

_TYPES = {"str": "string", "bytes": "bytes", "int": "integer", "float": "number",
          "bool": "boolean", "list": "array", "tuple": "array", "sequence": "array",
          "dict": "object", "mapping": "object"}


def _type_named(annotation: object) -> str | None:
    """Goes by the text, since evaluating it could import or fail."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"^(?:typing\.)?Optional\[(.*)\]$", r"\1", text).removesuffix(" | None")
    outermost = re.fullmatch(r"(?:\w+\.)*(\w+)(?:\[.*\])?", text)
    return _TYPES.get(outermost[1].lower()) if outermost else None


def _describe(parameter: inspect.Parameter) -> dict[str, Any]:
    has_default = parameter.default is not parameter.empty
    entry = {"name": parameter.name, "required": not has_default}
    is_annotated = parameter.annotation is not parameter.empty
    if kind := _type_named(parameter.annotation if is_annotated else type(parameter.default)):
        entry["type"] = kind
    if has_default:
        with suppress(TypeError, ValueError, RecursionError):  # then it is not JSON
            _json.encode(parameter.default).encode()
            entry["default"] = parameter.default
    return entry


def parameters_of(signature: inspect.Signature) -> list[dict[str, Any]] | None:
    """None if some cannot be given by name, or have none."""
    parameters = signature.parameters.values()
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters):
        return None
    return [_describe(each) for each in parameters]

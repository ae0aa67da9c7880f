"""Resolves an example's function, builds its arguments and calls it."""

from __future__ import annotations

import datetime
import decimal
import importlib
import re
import sys
from collections.abc import Callable
from typing import Any

_SCALARS: dict[str, Callable[[Any], object]] = {
    "null": lambda _: None,
    "bool": bool,
    "int": int,
    "float": float,
    "text": str,
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": lambda timestamp: datetime.datetime.fromisoformat(timestamp["iso"]),
}
_SIGNATURE_ERROR_PATTERN = r"\(\) (got (an unexpected|multiple|some positional)|missing \d+ required|takes )"


class ExampleError(Exception):
    """A failure of the example that is not its output. Its arguments are the kind of failure and a description."""


class EventLoop:
    """One event loop for all awaitables of an example. asyncio is imported on first use."""

    _loop: Any = None

    def await_value(self, value: Any) -> Any:
        while hasattr(type(value), "__await__"):
            if self._loop is None:
                import asyncio

                self._loop = asyncio.new_event_loop()
                asyncio.set_event_loop(self._loop)
            value = self._loop.run_until_complete(value)
        return value


def resolve_path(path: str) -> Any:
    """Returns the module, class or object at the dotted `path`."""
    resolved: Any = sys.modules.get(path)
    if resolved:
        return resolved
    parts = path.split(".")
    for count, part in enumerate(parts, 1):
        name = ".".join(parts[:count])
        if count == 1 or hasattr(resolved, "__path__"):
            try:
                resolved = importlib.import_module(name)
                continue
            except ModuleNotFoundError as error:
                if error.name != name:
                    raise
        if not hasattr(resolved, part):
            raise ExampleError("missing", name)
        resolved = getattr(resolved, part)
    return resolved


def invoke_call(call: dict[str, Any], event_loop: EventLoop) -> Any:
    owner, _, name = call["target"].rpartition(".")
    function = getattr(resolve_path(owner), name, None)
    if function is None:
        raise ExampleError("missing", call["target"])
    if not callable(function):
        raise ExampleError("signature-mismatch", f"{call['target']} is not a function")
    arguments = _build_argument(call["args"], event_loop)
    positional, keywords = (arguments, {}) if isinstance(arguments, list) else ([], arguments)
    try:
        return event_loop.await_value(function(*positional, **keywords))
    except Exception as error:
        if _is_signature_mismatch(error, function, positional, keywords):
            raise ExampleError("signature-mismatch", str(error)) from error
        raise


def _build_argument(argument: dict[str, Any], event_loop: EventLoop) -> Any:
    kind, content = argument["kind"], argument.get("content", "")
    if kind == "list":
        return [_build_argument(item, event_loop) for item in content]
    if kind == "map":
        return {_build_argument(key, event_loop): _build_argument(value, event_loop) for key, value in content}
    if kind != "call":
        return _SCALARS[kind](content)
    try:
        return invoke_call(content, event_loop)
    except ExampleError:
        raise
    except BaseException as error:
        raise ExampleError(
            "signature-mismatch", f"{content['target']} raises {type(error).__name__}: {error}"
        ) from error


def _is_signature_mismatch(error: Exception, function: Any, positional: list[Any], keywords: dict[str, Any]) -> bool:
    """Returns `True` if `error` comes from binding the arguments to `function`, and not from its body."""
    # pydantic's `validate_call` raises ValidationError instead of TypeError.
    if type(error).__name__ != "ValidationError" and not isinstance(error, TypeError):
        return False
    import inspect

    try:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            # Evaluating an annotation that is imported under `TYPE_CHECKING` would raise NameError.
            signature = inspect.signature(function, annotation_format=Format.STRING)
        else:
            signature = inspect.signature(function)
    except ValueError:
        return error.__traceback__ is not None and error.__traceback__.tb_next is None
    try:
        signature.bind(*positional, **keywords)
    except TypeError:
        return True
    # A decorator without `functools.wraps` exposes only its own signature.
    is_variadic = all(it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD) for it in signature.parameters.values())
    return is_variadic and re.search(_SIGNATURE_ERROR_PATTERN, str(error)) is not None

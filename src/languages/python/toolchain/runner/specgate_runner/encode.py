"""Encodes a value as a flat list of tokens: a scalar is one token, and a collection is its size and its members."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import io
import itertools
import os
import sys
import types
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Set, ValuesView
from typing import Any

from .calls import EventLoop, ExampleError
from .fields import get_exception_fields, get_fields

MAX_TOKENS = 1_000_000
MAX_DEPTH = 100

_SCALARS: dict[type, Callable[[Any], str]] = {
    type(None): repr,
    bool: repr,
    int: lambda number: str(decimal.Decimal(number)),
    float: float.__repr__,
    complex: complex.__repr__,
    bytes: bytes.__repr__,
    bytearray: bytearray.__repr__,
    memoryview: lambda view: repr(view.tobytes()),
    range: repr,
    decimal.Decimal: lambda number: f'Decimal("{decimal.Decimal(number)}")',
    datetime.datetime: lambda timestamp: f'datetime("{timestamp.isoformat()}")',
    datetime.date: lambda day: f'date("{day.isoformat()}")',
    datetime.time: lambda timestamp: f'time("{timestamp.isoformat()}")',
    datetime.timedelta: lambda duration: f'timedelta("{duration}")',
    datetime.tzinfo: lambda zone: f'timezone("{zone}")',
    type: lambda cls: f"<class {cls.__name__}>",
}
_OPAQUE_TYPES = (
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    types.ModuleType,
    functools.partial,
    io.IOBase,
)


def _convert_data_frame(frame: Any) -> dict[str, object]:
    columns = [(name, frame.iloc[:, index].array) for index, name in enumerate(frame.columns)]
    return {"index": frame.index, "columns": dict(columns) if frame.columns.is_unique else columns}


def _convert_array(array: Any) -> dict[str, object]:
    return {"dtype": str(array.dtype), "values": array.tolist()}


def _convert_stream(stream: Any) -> dict[str, object]:
    if stream.closed:
        raise ExampleError("uncomparable", "a closed stream")
    return {"content": stream.getvalue()}


# Library types whose fields are caches or native memory, by module and name, each with its converter.
_CONVERTERS: dict[tuple[str, str], Callable[[Any], object]] = {
    ("uuid", "UUID"): lambda value: _Scalar(f'UUID("{value}")'),
    ("fractions", "Fraction"): lambda value: _Scalar(f'Fraction("{value}")'),
    ("re", "Pattern"): lambda value: {"pattern": value.pattern, "flags": value.flags},
    ("io", "BytesIO"): _convert_stream,
    ("io", "StringIO"): _convert_stream,
    ("logging", "Logger"): lambda _: _Scalar("<logger>"),
    ("numpy", "ndarray"): _convert_array,
    ("numpy", "generic"): lambda value: _Scalar(f"{value.dtype}({value})"),
    ("pandas", "DataFrame"): _convert_data_frame,
    ("pandas", "Series"): lambda series: {"name": series.name, "index": series.index, "values": series.array},
    ("pandas", "Index"): lambda index: index.tolist(),
    ("pandas", "Period"): lambda value: _Scalar(repr(value)),
    ("pandas", "Interval"): lambda value: _Scalar(repr(value)),
    ("pandas", "NA"): lambda _: _Scalar("NA"),
    ("pandas.api.extensions", "ExtensionArray"): lambda array: array.tolist(),
    ("django.db.models", "QuerySet"): list,
    ("django.utils.functional", "Promise"): str,
}


class _Scalar:
    def __init__(self, text: str) -> None:
        self.text = text


class Encoder:
    def __init__(self, event_loop: EventLoop) -> None:
        self.tokens: list[dict[str, object]] = []
        self._event_loop = event_loop
        self._ancestors: list[int] = []

    def add_value(self, value: Any) -> None:
        if len(self.tokens) > MAX_TOKENS:
            raise ExampleError("uncomparable", f"more than {MAX_TOKENS} values")
        if type(value) is str:
            self.tokens.append({"string": _escape_surrogates(value)})
        elif type(value) in _SCALARS:
            self.tokens.append({"scalar": _SCALARS[type(value)](value)})
        elif (identity := id(value)) in self._ancestors:
            self.tokens.append({"scalar": f"<cycle, {len(self._ancestors) - self._ancestors.index(identity)} up>"})
        elif len(self._ancestors) >= MAX_DEPTH:
            self.tokens.append({"opaque": f"values nested more than {MAX_DEPTH} deep"})
        else:
            self._ancestors.append(identity)
            if type(value) in (dict, list, tuple):
                self._add_builtin(value)
            else:
                self._add_composite(self._event_loop.await_value(value))
            self._ancestors.pop()

    def _add_composite(self, value: Any) -> None:
        if type(value) is _Scalar:
            self.tokens.append({"scalar": value.text})
        elif isinstance(value, enum.Enum):
            self._add_instance(value, {"name": value.name, "value": value.value})
        elif converter := _find_converter(value):
            self.add_value(converter(value))
        elif isinstance(value, os.PathLike):
            self.add_fields({"path": os.fspath(value)})
        elif isinstance(value, _OPAQUE_TYPES):
            self._add_opaque(value)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            self._add_instance(value, dict(zip(value._fields, value)))
        elif (content := self._get_builtin_content(value)) is None:
            self._add_object(value)
        elif not _is_builtin_subclass(value):
            self._add_builtin(content)
        elif fields := get_fields(value):
            self._add_instance(value, {**fields, "(value)": content})
        else:
            self.tokens.append({"class": type(value).__name__})
            self._add_builtin(content)

    def _get_builtin_content(self, value: Any) -> Any:
        """Converts `value` to the built-in scalar or collection whose interface it implements, or returns `None`."""
        if isinstance(value, str):
            return str.__str__(value)
        for cls, format_scalar in _SCALARS.items():
            if isinstance(value, cls):
                return _Scalar(format_scalar(value))
        if isinstance(value, Mapping):
            return dict(value.items())
        if isinstance(value, tuple):
            return tuple(value)
        if isinstance(value, (list, deque, Iterator, ValuesView)):
            return list(itertools.islice(value, MAX_TOKENS + 1))
        if isinstance(value, AsyncIterator):
            return self._event_loop.await_value(_drain_iterator(value))
        return _SetMembers(value) if isinstance(value, Set) else None

    def _add_builtin(self, value: Any) -> None:
        if isinstance(value, dict):
            self._add_collection("map", len(value), itertools.chain.from_iterable(value.items()))
        elif isinstance(value, (list, tuple)):
            self._add_collection("tuple" if isinstance(value, tuple) else "list", len(value), value)
        else:
            self.add_value(value)

    def _add_object(self, value: Any) -> None:
        if type(value) is _SetMembers:
            self._add_collection("set", len(value.members), value.members)
        elif isinstance(value, BaseException):
            self.add_fields({**get_exception_fields(value), "(exception)": type(value).__name__})
        elif isinstance(value, types.SimpleNamespace) or not _has_native_state(value):
            self._add_instance(value, get_fields(value))
        else:
            try:
                reduction = value.__reduce_ex__(2) if type(value) is not object else None
            except TypeError:
                reduction = None
            if isinstance(reduction, tuple):
                # The pickled state, without the callable and class that reconstruct it.
                state = [part for part in reduction[1] if not isinstance(part, type)]
                self._add_instance(value, {"(state)": [*state, *reduction[2:]]})
            else:
                self._add_opaque(value)

    def _add_opaque(self, value: object) -> None:
        self.tokens.append({"opaque": f"a value of type {type(value).__name__}"})

    def _add_instance(self, instance: object, fields: dict[str, Any]) -> None:
        self.tokens.append({"class": type(instance).__name__})
        self.add_fields(fields)

    def add_fields(self, fields: dict[str, Any]) -> None:
        self.tokens.append({"object": len(fields)})
        for name, value in fields.items():
            self.tokens.append({"private" if name.startswith("_") else "public": _escape_surrogates(name)})
            self.add_value(value)

    def _add_collection(self, kind: str, size: int, members: Iterable[Any]) -> None:
        self.tokens.append({kind: size})
        for member in members:
            self.add_value(member)


class _SetMembers:
    """The members of a set-like object, which need not be hashable, as in `dict.items()`."""

    def __init__(self, members: Iterable[Any]) -> None:
        self.members = list(members)


def _escape_surrogates(string: str) -> str:
    return string.encode("utf-8", "backslashreplace").decode()


async def _drain_iterator(items: AsyncIterator[Any]) -> list[Any]:
    drained = []
    async for item in items:
        drained.append(item)
        if len(drained) > MAX_TOKENS:
            break
    return drained


def _find_converter(value: object) -> Callable[[Any], object] | None:
    if type(value).__module__ == "builtins":
        return None
    for (module, name), converter in _CONVERTERS.items():
        library_type = getattr(sys.modules.get(module), name, None)
        if library_type is not None and (
            value is library_type or (isinstance(library_type, type) and isinstance(value, library_type))
        ):
            return converter
    return None


def _is_builtin_subclass(value: object) -> bool:
    """Returns `True` if `value` extends a built-in scalar or collection, and its fields are not library internals."""
    package = type(value).__module__.partition(".")[0]
    is_library = package in {"builtins", "collections", "decimal", "pandas", "pytz", "dateutil", "zoneinfo"}
    return not is_library and isinstance(value, (str, int, float, decimal.Decimal, dict, list, tuple, set, frozenset))


def _has_native_state(value: object) -> bool:
    classes = type(value).__mro__[:-1]
    has_fields = hasattr(value, "__dict__") or any("__slots__" in vars(cls) for cls in classes)
    return not has_fields or any(isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType) for cls in classes)

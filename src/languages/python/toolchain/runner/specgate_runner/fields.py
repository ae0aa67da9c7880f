"""Reads the fields of an object or exception that belong to an example's output."""

from __future__ import annotations

import decimal
import enum
import numbers
import types
from contextlib import suppress
from typing import Any

# The attributes that Django, SQLAlchemy, pydantic, attrs and Python store for their own use, each with the module of
# its value's type if the name alone is ambiguous.
_INTERNAL_ATTRIBUTES = {
    "_state": "django.db.models.base",
    "_sa_instance_state": "sqlalchemy.orm.state",
    "_prefetched_objects_cache": None,
    "__pydantic_fields_set__": None,
    "__fields_set__": None,
    "_attrs_cached_hash": None,
    "__orig_class__": None,
}
_COMPARED_EXCEPTION_TYPES = (numbers.Number, decimal.Decimal, enum.Enum)


def get_fields(value: object) -> dict[str, Any]:
    """Returns the instance attributes and slots of `value`, except caches and library internals."""
    classes = type(value).__mro__
    stored = dict(getattr(value, "__dict__", {}))
    for cls in classes:
        if "__slots__" in vars(cls):
            slots = (name for name, slot in vars(cls).items() if isinstance(slot, types.MemberDescriptorType))
            stored.update((name, getattr(value, name)) for name in slots if hasattr(value, name))
    for container in ("__pydantic_extra__", "__pydantic_private__"):
        stored.update(stored.pop(container, None) or {})
    fields: dict[str, Any] = {}
    for name, field in stored.items():
        if _is_output(name, field, classes):
            unmangled = _unmangle_name(str(name), classes)
            fields[name if unmangled in fields else unmangled] = field
    return fields


def get_exception_fields(error: BaseException) -> dict[str, Any]:
    """Returns the numeric, boolean, enum and `code` attributes of `error`, including those of its class."""
    attributes = get_fields(error)
    for name in dir(error):
        if not name.startswith("_"):
            # A property may raise.
            with suppress(Exception):
                attributes[name] = getattr(error, name)
    if isinstance(error, SystemExit) and not isinstance(error.code, int):
        # Any other `code` is a message, which Python prints before it exits with status 1.
        attributes["code"] = 0 if error.code is None else 1
    fields = {name: value for name, value in attributes.items() if _is_exception_field(name, value)}
    # The arguments of a built-in exception are its message.
    if not fields and type(error).__module__ != "builtins":
        if arguments := [value for value in error.args if isinstance(value, _COMPARED_EXCEPTION_TYPES)]:
            fields["args"] = arguments
    return fields


def _is_exception_field(name: str, value: object) -> bool:
    return isinstance(value, _COMPARED_EXCEPTION_TYPES) or (
        name == "code" and value is not None and not callable(value)
    )


def _is_output(name: str, field: object, classes: tuple[type, ...]) -> bool:
    if name in _INTERNAL_ATTRIBUTES and _INTERNAL_ATTRIBUTES[name] in (None, type(field).__module__):
        return False
    return not any(type(vars(cls).get(name)).__name__ == "cached_property" for cls in classes)


def _unmangle_name(name: str, classes: tuple[type, ...]) -> str:
    """Converts `_Money__cents` to `__cents`, so that a field's name does not depend on the name of its class."""
    for cls in classes:
        prefix = "_" + cls.__name__.lstrip("_")
        if name.startswith(prefix + "__"):
            return name[len(prefix) :]
    return name

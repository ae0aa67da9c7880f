"""Freezes the wall clock. Monotonic clocks keep running, so sleeps and timers work."""

from __future__ import annotations

import ctypes
import datetime
import gc
import time
from typing import Any

_localtime, _gmtime, _strftime, _asctime = time.localtime, time.gmtime, time.strftime, time.asctime
_gettime, _gettime_ns = time.clock_gettime, time.clock_gettime_ns


class _FrozenClock:
    """Replaces `time` functions with bound methods, which like built-ins can be class attributes, as in `logging`."""

    _microseconds = 0

    def time(self) -> float:
        return self._microseconds / 1e6

    def time_ns(self) -> int:
        return self._microseconds * 1000

    def clock_gettime(self, clock: int) -> float:
        return self.time() if clock == time.CLOCK_REALTIME else _gettime(clock)

    def clock_gettime_ns(self, clock: int) -> int:
        return self.time_ns() if clock == time.CLOCK_REALTIME else _gettime_ns(clock)

    def localtime(self, seconds: float | None = None) -> Any:
        return _localtime(self.time() if seconds is None else seconds)

    def gmtime(self, seconds: float | None = None) -> Any:
        return _gmtime(self.time() if seconds is None else seconds)

    def ctime(self, seconds: float | None = None) -> str:
        return _asctime(self.localtime(seconds))

    def asctime(self, timestamp: Any = None) -> str:
        return _asctime(timestamp or self.localtime())

    def strftime(self, pattern: str, timestamp: Any = None) -> str:
        return _strftime(pattern, timestamp or self.localtime())


def set_time(microseconds: int) -> None:
    _FrozenClock._microseconds = microseconds


def freeze_clock(microseconds: int) -> None:
    set_time(microseconds)
    frozen = _FrozenClock()
    for name in vars(_FrozenClock):
        if not name.startswith("_"):
            setattr(time, name, getattr(frozen, name))
    _replace_class_method(datetime.date, "today", lambda cls: cls.fromtimestamp(frozen.time()))
    _replace_class_method(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(frozen.time(), tz))
    _replace_class_method(datetime.datetime, "utcnow", lambda cls: cls.now(datetime.timezone.utc).replace(tzinfo=None))


def _replace_class_method(builtin: type, name: str, method: Any) -> None:
    # Installing a subclass instead would crash pandas, and make pickle and sqlite3 reject real dates.
    (attributes,) = gc.get_referents(vars(builtin))
    attributes[name] = classmethod(method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(builtin))

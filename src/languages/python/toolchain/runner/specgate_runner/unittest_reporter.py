"""Appends each unittest result to a file, as one line of JSON. It works with any runner class, including Django's."""

from __future__ import annotations

import json
import sys
import unittest
from typing import Any

_MAX_MESSAGE_CHARACTERS = 4000


def install_reporter(report_path: str) -> None:
    for method_name in ("addSuccess", "addSkip", "addExpectedFailure", "addFailure", "addError", "addSubTest"):
        _wrap_method(method_name, report_path)


def _wrap_method(method_name: str, report_path: str) -> None:
    original = getattr(unittest.TestResult, method_name)

    def report_result(self: unittest.TestResult, test: Any, *details: Any) -> None:
        original(self, test, *details)
        if result := _create_result(method_name, test, details[-1] if details else None):
            with open(report_path, "a", encoding="utf-8") as report_file:
                report_file.write(json.dumps(result) + "\n")

    setattr(unittest.TestResult, method_name, report_result)


def _create_result(method_name: str, test: Any, detail: Any) -> dict[str, object] | None:
    """`detail` is the reason for a skip, the `sys.exc_info()` of a failure, or `None`."""
    test = getattr(test, "test_case", test)
    if method_name == "addSuccess":
        status, message = "passed", ""
    elif method_name in ("addSkip", "addExpectedFailure"):
        status, message = "skipped", detail if isinstance(detail, str) else "expected failure"
    elif detail is None:
        return None
    else:
        status = "assertion-failed" if issubclass(detail[0], AssertionError) else "errored"
        message = f"{detail[0].__name__}: {detail[1]}"

    module, name = type(test).__module__, test.id().removeprefix(type(test).__module__ + ".")
    # specgate infers a failed import or `setUpClass` from the exit status and the missing results.
    if type(test).__name__ == "_FailedTest" or not isinstance(test, unittest.TestCase):
        return None
    return {
        "file": getattr(sys.modules.get(module), "__file__", None),
        "name": name,
        "status": status,
        "message": message[:_MAX_MESSAGE_CHARACTERS].encode("utf-8", "replace").decode(),
    }

"""A pytest plugin that appends each result to a file, as one line of JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from typing import Any

import pytest

_MAX_MESSAGE_CHARACTERS = 4000
_report_path = os.environ["SPECGATE_PYTEST_REPORT"]
_root_directory = ""
_is_worker = False


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    global _root_directory, _is_worker
    # pytest-xdist repeats the reports of its workers in the controller.
    _root_directory, _is_worker = str(config.rootdir), hasattr(config, "workerinput")
    for option in ("update_snapshots", "snapshot_update", "force_regen", "regen_all"):
        if hasattr(config.option, option):
            setattr(config.option, option, False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo is not None:
        error = call.excinfo.value
        if isinstance(error, pytest.fail.Exception) and str(error).startswith("Timeout"):
            report.specgate_status = "timed-out"
        elif not isinstance(error, (AssertionError, pytest.fail.Exception)):
            report.specgate_status = "errored"


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _write_result(report, getattr(report, "specgate_status", "assertion-failed"))
    elif report.skipped or (report.passed and report.when == "call"):
        _write_result(report, report.outcome)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _write_result(report, "load-failed")


def _write_result(report: Any, status: str) -> None:
    if not _is_worker:
        file, _, name = report.nodeid.partition("::")
        result = {
            "file": os.path.normpath(os.path.join(_root_directory, file)),
            "name": "" if status == "load-failed" else name,
            "status": status,
            "message": _get_message(report)[:_MAX_MESSAGE_CHARACTERS].encode("utf-8", "replace").decode(),
        }
        with open(_report_path, "a", encoding="utf-8") as report_file:
            report_file.write(json.dumps(result) + "\n")


def _get_message(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[-1]).removeprefix("Skipped: ")
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)
    # In a traceback, pytest prefixes the lines of the exception with `E`.
    lines = report.longreprtext.splitlines()
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines)

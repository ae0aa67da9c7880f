"""Runs at the start of every interpreter of a test run, so that imports resolve to the code in the workspace."""

import importlib.machinery
import importlib.util
import json
import os
import sys

_STARTUP_DIRECTORY = os.path.dirname(__file__)


def _redirect_imports() -> None:
    from specgate_runner import imports

    settings = json.loads(os.environ["SPECGATE_IMPORT_SETTINGS"])
    checkouts = imports.Checkouts(settings["checkouts"])
    # The standard library keeps its precedence over the project, as it has when the project is installed.
    split_index = next((index for index, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
    leading = [checkouts.map_to_workspace(entry, settings["root"]) or entry for entry in sys.path[:split_index]]
    directories = [*leading, *settings["path"]]
    imports.redirect_imports(settings["root"], directories, list(imports.iter_copied_projects()), checkouts)


def _run_shadowed_module() -> None:
    """Runs the environment's own `sitecustomize`, which this module shadows."""
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = [entry for entry in sys.path if entry != _STARTUP_DIRECTORY]
sys.path.append(os.path.dirname(_STARTUP_DIRECTORY))
_run_shadowed_module()
if "SPECGATE_IMPORT_SETTINGS" in os.environ:
    _redirect_imports()
if "SPECGATE_UNITTEST_REPORT" in os.environ:
    from specgate_runner import unittest_reporter

    unittest_reporter.install_reporter(os.environ["SPECGATE_UNITTEST_REPORT"])

"""Resolves imports to one revision's code, even if the interpreter has another copy of the project installed."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_STANDARD_FINDERS = (
    importlib.machinery.BuiltinImporter,
    importlib.machinery.FrozenImporter,
    importlib.machinery.PathFinder,
)


class Checkouts:
    """The other copies of the project on this machine."""

    def __init__(self, roots: list[str]) -> None:
        self._roots = [root + "/" for root in roots]
        self._environments = tuple(
            prefix + "/" for prefix in (sys.prefix, sys.base_prefix) if prefix.startswith(tuple(self._roots))
        )

    def get_relative_path(self, path: str) -> str | None:
        """Returns `path` relative to its checkout, or `None` if it is in none or in a virtual environment."""
        path += "/"
        for root in self._roots:
            if path.startswith(root) and not path.startswith(self._environments):
                return path[len(root) : -1]
        return None

    def map_to_workspace(self, path: str, root: str) -> str | None:
        relative = self.get_relative_path(os.path.realpath(path))
        return None if relative is None else os.path.normpath(os.path.join(root, relative))


class _RedirectingFinder:
    """Wraps the finder of an editable install."""

    def __init__(self, finder: Any, root: str, checkouts: Checkouts) -> None:
        self._finder, self._root, self._checkouts = finder, root, checkouts

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        mapped = spec and spec.has_location and self._checkouts.map_to_workspace(spec.origin, self._root)
        if not mapped:
            return spec
        return importlib.util.spec_from_file_location(name, mapped) if os.path.exists(mapped) else None


def redirect_imports(root: str, directories: list[str], installed: list[str], checkouts: Checkouts) -> None:
    """Orders `sys.path`: `directories`, then each checkout path and `installed` project mapped into `root`."""
    mapped = [checkouts.map_to_workspace(entry, root) for entry in sys.path + installed]
    existing = [entry for entry in mapped if entry and os.path.isdir(entry)]
    rest = [entry for entry, counterpart in zip(sys.path, mapped) if counterpart not in existing]
    sys.path[:] = dict.fromkeys(directories + existing + rest)
    sys.meta_path[:] = [
        _RedirectingFinder(finder, root, checkouts)
        if hasattr(finder, "find_spec") and finder not in _STANDARD_FINDERS
        else finder
        for finder in sys.meta_path
    ]
    for name, module in list(sys.modules.items()):
        if any(checkouts.get_relative_path(path) for path in _list_module_paths(module)):
            del sys.modules[name]


def iter_copied_projects() -> Iterator[str]:
    """Yields the source directories of the projects that `pip install DIRECTORY` copied into this environment."""
    for directory in sys.path:
        if directory.endswith("-packages") and os.path.isdir(directory):
            for name in sorted(os.listdir(directory)):
                with suppress(OSError, ValueError), open(f"{directory}/{name}/direct_url.json", "rb") as file:
                    origin = json.load(file)
                    if "dir_info" in origin and not origin["dir_info"].get("editable"):
                        from urllib.parse import unquote, urlparse

                        project = unquote(urlparse(origin["url"]).path)
                        yield from (project + "/src", project)


def filter_libraries(names: Iterable[str], root: str) -> list[str]:
    """Returns the module `names` that are outside the project at `root`."""
    return [name for name in names if _are_outside_project(_list_module_paths(sys.modules.get(name)), root)]


def preload_libraries(names: list[str], root: str) -> None:
    """Imports libraries that earlier examples needed, so that later ones inherit them."""
    for name in names:
        # An example that needs a failing library reports the error from its own import.
        with suppress(Exception):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin and _are_outside_project([spec.origin], root):
                importlib.import_module(name)


def _list_module_paths(module: object) -> list[str]:
    attributes = getattr(module, "__dict__", {})
    if attributes.get("__file__"):
        return [attributes["__file__"]]
    return list(attributes["__path__"]) if isinstance(attributes.get("__path__"), list) else []


def _are_outside_project(paths: list[str], root: str) -> bool:
    return bool(paths) and all("/site-packages/" in path or not path.startswith(root + "/") for path in paths)

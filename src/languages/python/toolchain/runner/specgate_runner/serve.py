"""Serves specgate's requests, in three steps: enter a workspace, load modules, call an example.

Any step can run in a fork, whose parent waits and can then repeat that step. The interpreter therefore starts once and
imports a module once, and no example observes the state of another.
"""

from __future__ import annotations

import _thread
import fcntl
import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import clock, imports, workers
from .calls import EventLoop, ExampleError, invoke_call, resolve_path
from .channel import Channel
from .encode import Encoder
from .fields import get_exception_fields
from .tracing import AccessTracer


class Runner:
    def __init__(self) -> None:
        self._channel = Channel()
        self._copied_projects = list(imports.iter_copied_projects())
        self._descriptors = _list_readable_descriptors()
        self._tracer = AccessTracer(self._channel)
        self._root = ""
        self._checkout_roots: list[str] = []
        self._fork_count = 0
        self._padding: list[object] = []

    def serve_requests(self) -> NoReturn:
        steps: dict[str, Callable[[Any], None]] = {
            "enter": self._enter_workspace,
            "preload": self._preload_libraries,
            "load": self._load_modules,
            "call": self._call_example,
            "leave": _leave_workspace,
        }
        while True:
            request, fork = self._channel.receive()
            if fork:
                # Garbage collection of inherited objects would copy their memory pages.
                gc.freeze()
                self._fork_count += 1
                if child := self._tracer.fork():
                    self._channel.write(b'{"ended":%d}\n' % os.waitpid(child, 0)[1])
                    continue
            ((step, details),) = request.items()
            self._tracer.begin_step()
            workers.seed_generators()
            try:
                steps[step](details)
            except ExampleError as failure:
                self._channel.exit_with_outcome(*failure.args)
            except BaseException as error:
                self._channel.exit_with_outcome("import-failed", _describe_error(error))

    def _enter_workspace(self, settings: dict[str, Any]) -> None:
        self._root, self._checkout_roots = settings["root"], settings["checkouts"]
        os.chdir(self._root)
        os.environ.update(HOME=settings["home"], TMPDIR=settings["home"])
        clock.freeze_clock(settings["now"])
        checkouts = imports.Checkouts(self._checkout_roots)
        self._tracer.install(self._root, checkouts)
        imports.redirect_imports(self._root, settings["path"], self._copied_projects, checkouts)
        # For Python subprocesses of the example.
        os.environ["PYTHONPATH"] = os.pathsep.join(it for it in sys.path if f"{it}/".startswith(self._root + "/"))
        self._padding = _allocate_padding(self._fork_count)
        exec(settings["setup"], {"__name__": "specgate_setup"})
        self._send_ready([])

    def _preload_libraries(self, libraries: list[str]) -> None:
        imports.preload_libraries(libraries, self._root)
        self._send_ready([])

    def _load_modules(self, group: dict[str, Any]) -> None:
        clock.set_time(group["now"])
        workers.export_settings(self._root, self._checkout_roots, group["now"])
        import_environment = _capture_import_environment()
        for module in group["modules"]:
            resolve_path(module)
        # A library may depend on a variable or a path that the project sets just before importing it.
        is_independent = import_environment == _capture_import_environment()
        self._send_ready(imports.filter_libraries(self._tracer.imported_modules, self._root) if is_independent else [])

    def _send_ready(self, libraries: list[str]) -> None:
        # A fork has none of its parent's threads, and shares its open files and connections.
        forkable = _thread._count() == 0 and _list_readable_descriptors(self._descriptors) == set()
        self._channel.send("ready", {"forkable": forkable, "libraries": libraries})

    def _call_example(self, details: dict[str, Any]) -> None:
        outcome = self._compute_outcome(details["call"])
        if not details["keep_alive"]:
            self._channel.exit_with_outcome(*outcome)
        self._channel.send("outcome", dict([outcome]))

    def _compute_outcome(self, call: dict[str, Any]) -> tuple[str, object]:
        event_loop = EventLoop()
        encoder = Encoder(event_loop)
        try:
            encoder.add_value(invoke_call(call, event_loop))
        except ExampleError:
            raise
        except BaseException as error:
            encoder = Encoder(event_loop)
            encoder.add_fields(get_exception_fields(error))
            return "raised", {"name": type(error).__name__, "fields": encoder.tokens, "message": _get_message(error)}
        return "returned", encoder.tokens


def _allocate_padding(fork_count: int) -> list[object]:
    """Allocates objects of each small size, so that an output that contains an address differs between forks."""
    return [(object(), float(n), [bytes(size) for size in range(8, 200, 16)]) for n in range(fork_count % 16 * 50)]


def _leave_workspace(_: object) -> None:
    os._exit(0)


def _capture_import_environment() -> object:
    return dict(vars(os.environ)["_data"]), list(sys.path)


def _list_readable_descriptors(ignored: set[int] | None = None) -> set[int]:
    readable = set()
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - (ignored or set()):
        # The descriptor that `listdir` used is already closed.
        with suppress(OSError):
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY:
                readable.add(descriptor)
    return readable


def _get_message(error: BaseException) -> str:
    with suppress(Exception):
        return str(error)
    return ""


def _describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {_get_message(error)}"

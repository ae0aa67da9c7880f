"""Reports an example's file accesses to specgate, and terminates the example on network access.

specgate writes a source file to disk on its first access, and reverts an example's writes.
"""

from __future__ import annotations

import _thread
import os
import posix
import sys
from typing import Any

from .channel import Channel
from .imports import Checkouts

_READ_EVENTS = {"os.listdir", "os.scandir", "os.chdir"}
_WRITE_EVENTS = {
    *("os.mkdir", "os.rmdir", "os.remove", "os.rename", "os.link", "os.symlink"),
    *("os.chmod", "os.truncate", "os.utime", "sqlite3.connect"),
}
_SPAWN_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"}
_SEND_EVENTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_LOOKUP_EVENTS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_LOCAL_HOSTS = {None, "", "localhost", "127.0.0.1", "0.0.0.0", "::", "::1", os.uname().nodename}


class AccessTracer:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._reported: set[tuple[str, str | None]] = set()
        self._lock = _thread.RLock()
        self._process_id = os.getpid()
        self._is_forking = False
        # The top-level modules that the current step began to import, in that order.
        self.imported_modules: dict[str, None] = {}
        self._stat = os.stat

    def install(self, root: str, checkouts: Checkouts) -> None:
        self._root = root + "/"
        self._checkouts = checkouts
        sys.addaudithook(self._handle_audit_event)
        # `stat` raises no audit event, and imports depend on it.
        for module in (os, posix):
            vars(module)["stat"] = self._trace_stat
        for capability in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            capability.add(self._trace_stat)

    def begin_step(self) -> None:
        self._process_id = os.getpid()
        self.imported_modules.clear()
        self._reported -= {("writing", None), ("spawning", None)}

    def fork(self) -> int:
        """Forks the runner without reporting a spawn event."""
        self._is_forking = True
        try:
            return os.fork()
        finally:
            self._is_forking = False

    def _trace_stat(self, path: Any, **options: Any) -> os.stat_result:
        self._report_access(path, opened=False)
        return self._stat(path, **options)

    def _handle_audit_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            self._report_access(args[0], opened=True)
            if args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
                self._report_event("writing")
        elif event in _READ_EVENTS:
            self._report_access("." if args[0] is None else args[0], opened=False)
        elif event in _WRITE_EVENTS:
            self._report_access(args[0], opened=False)
            self._report_event("writing")
        elif event in _SPAWN_EVENTS:
            if not self._is_forking:
                self._report_event("spawning")
        elif event == "import":
            self.imported_modules[args[0].partition(".")[0]] = None
            # These start processes without an event of their own.
            if args[0].startswith("multiprocessing.popen_"):
                self._report_event("spawning")
        elif event in _SEND_EVENTS:
            if isinstance(args[1], tuple):
                self._channel.exit_with_outcome("network", f"{args[1][0]}:{args[1][1]}")
        elif event in _LOOKUP_EVENTS and args[0] not in _LOCAL_HOSTS:
            self._channel.exit_with_outcome("network", str(args[0]))

    def _report_access(self, path: Any, opened: bool) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(path))
        if "/site-packages/" in path:
            return
        if (path + "/").startswith(self._root):
            self._report_event("accessed", path[len(self._root) :])
        elif opened and self._checkouts.get_relative_path(real := os.path.realpath(path)):
            self._report_event("external", real)

    def _report_event(self, kind: str, path: str | None = None) -> None:
        # A process that the example has forked must not share the channel.
        if os.getpid() != self._process_id:
            return
        with self._lock:
            if (kind, path) not in self._reported:
                self._channel.send("event", {kind: path})
                self._channel.receive()
                self._reported.add((kind, path))

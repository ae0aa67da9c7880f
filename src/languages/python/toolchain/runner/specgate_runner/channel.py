"""The channel for JSON messages between specgate and the active process of the runner."""

from __future__ import annotations

import json
import os
from typing import Any, NoReturn

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


class Channel:
    """Duplicates stdin, which is a socket, and replaces it with the null device, so that examples cannot read it."""

    def __init__(self) -> None:
        self._socket = os.dup(0)
        null_descriptor = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null_descriptor, 0)
        os.close(null_descriptor)
        os.write(self._socket, b'"started"\n')

    def send(self, kind: str, content: object) -> None:
        self.write(_encode({kind: content}).encode("utf-8", "replace") + b"\n")

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._socket, data) :]

    def receive(self) -> Any:
        # specgate waits for the response to each message, so a read never returns part of a second message.
        data = b""
        while not data.endswith(b"\n"):
            chunk = os.read(self._socket, 8192)
            if not chunk:
                os._exit(0)
            data += chunk
        return _decode(data.decode())[0]

    def exit_with_outcome(self, kind: str, content: object) -> NoReturn:
        """Sends an example's outcome and exits, bypassing the example's `except` clauses and exit handlers."""
        self.send("last", {kind: content})
        os._exit(0)

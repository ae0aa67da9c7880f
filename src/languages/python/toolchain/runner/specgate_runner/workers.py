"""Gives the workers of a process pool the clock, random seed and import paths of the example that starts them."""

from __future__ import annotations

import json
import os
import random
import sys

from . import clock, imports

_SETTINGS_VARIABLE = "SPECGATE_WORKER_SETTINGS"


def export_settings(root: str, checkout_roots: list[str], now_microseconds: int) -> None:
    """Stores the arguments in the environment, because a spawned worker inherits no memory."""
    os.environ[_SETTINGS_VARIABLE] = json.dumps([root, checkout_roots, now_microseconds])


def initialize_worker() -> None:
    """Applies the exported settings in a spawned worker or a fork server."""
    if _SETTINGS_VARIABLE in os.environ:
        root, checkout_roots, now_microseconds = json.loads(os.environ[_SETTINGS_VARIABLE])
        clock.freeze_clock(now_microseconds)
        imports.redirect_imports(root, list(sys.path), [], imports.Checkouts(checkout_roots))
    seed_generators()


def seed_generators() -> None:
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)


# `random` reseeds itself from OS entropy in every fork.
os.register_at_fork(after_in_child=seed_generators)

"""The entry point of the runner. `multiprocessing` also runs it, as `__mp_main__`, in each worker that it spawns."""

import os
import sys

_RUNNER_DIRECTORY = os.path.dirname(__file__)
sys.path.insert(0, _RUNNER_DIRECTORY)

from specgate_runner.serve import Runner  # noqa: E402
from specgate_runner.workers import initialize_worker  # noqa: E402

# No example may import from the runner's directory.
sys.path[:] = [entry for entry in sys.path if entry != _RUNNER_DIRECTORY]
if __name__ == "__main__":
    Runner().serve_requests()
else:
    initialize_worker()

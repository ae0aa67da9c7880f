#!/usr/bin/env bash
# Usage: scripts/pre-commit.sh ARGUMENT...
# Runs specgate for pre-commit. The first run installs the binary into pre-commit's clone of this repository.

set -euo pipefail
scripts=$(dirname "$0")
directory=$scripts/../target/pre-commit

[[ -x $directory/specgate ]] || bash "$scripts/install.sh" "$directory" >&2
exec "$directory/specgate" "$@"

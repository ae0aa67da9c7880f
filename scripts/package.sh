#!/usr/bin/env bash
# Usage: scripts/package.sh TARGET DIRECTORY [BINARY]
# Writes a target's release archive into DIRECTORY, and builds the binary unless one is given.
# Relative paths start at the repository's root.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# -ge 2 ]] || fail "Usage: scripts/package.sh TARGET DIRECTORY [BINARY], where TARGET is one of: ${targets[*]}"
target=$1
directory=$2
binary=${3:-}

if [[ -z $binary ]]; then
  # The C compiler for musl has one name on both architectures, when it builds for its own.
  [[ $target != *-musl ]] || export "CC_${target//-/_}=musl-gcc"
  cargo build --release --locked --target "$target"
  binary=${CARGO_TARGET_DIR:-target}/$target/release/specgate
fi

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
install -m 755 "$binary" "$staging/specgate"
mkdir -p "$directory"
tar -czf "$directory/$(archive_name "$target")" -C "$staging" specgate

# shellcheck shell=bash disable=SC2034 # The scripts that source this file use its variables.
# What the release and the Action must agree on. Sourcing it moves to the root of specgate's own source.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$(awk -F '"' '/^version = / { print $2; exit }' Cargo.toml)
targets=(x86_64-unknown-linux-musl aarch64-unknown-linux-musl x86_64-apple-darwin aarch64-apple-darwin)

# Only a release's commit has this file, so any other ref builds the source that it holds.
checksums=scripts/SHA256SUMS

archive_name() { echo "specgate-$1.tar.gz"; }

# macOS has no sha256sum, and slim containers have no shasum.
sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

fail() {
  echo "${GITHUB_ACTIONS:+::error::}$*" >&2
  exit 2
}

#!/usr/bin/env bash
# Usage: scripts/install.sh [--action] [DIRECTORY]
# Installs the checksummed release binary of this ref into DIRECTORY (default: ~/.local/bin), or else builds the source.
# With --action it never builds. It sets the step output `binary`, and `cache-key` if a build is needed.

is_action=false
[[ ${1:-} != --action ]] || { is_action=true && shift; }
directory=${1:-$HOME/.local/bin}
[[ $directory == /* ]] || directory=$PWD/$directory

# Leaving the checkout also keeps cargo from reading a pull request's toolchain file and build configuration.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# -le 1 && ${1:-} != -* ]] || fail "Usage: scripts/install.sh [--action] [DIRECTORY]"

platform="${RUNNER_OS:-$(uname -s)} ${RUNNER_ARCH:-$(uname -m)}"
case "$platform" in
  "Linux X64" | "Linux x86_64") target=x86_64-unknown-linux-musl ;;
  "Linux ARM64" | "Linux aarch64") target=aarch64-unknown-linux-musl ;;
  "macOS X64" | "Darwin x86_64") target=x86_64-apple-darwin ;;
  "macOS ARM64" | "Darwin arm64") target=aarch64-apple-darwin ;;
  *) fail "specgate does not run on $platform. Use Linux or macOS, on x86_64 or aarch64." ;;
esac

# Prints OWNER/NAME of the GitHub repository that this source came from, if it is known.
get_repository() {
  if [[ -n ${ACTION_REPOSITORY:-} ]]; then
    echo "$ACTION_REPOSITORY"
  elif [[ -f .git/config ]]; then
    git config --file .git/config remote.origin.url |
      sed -nE 's#(\.git)?/?$##; s#^([a-z]+://)?([^/@]+@)?github\.com[:/]##p' || true
  fi
}

# Identifies a build by its source and by the operating system whose C library it links to.
get_cache_key() {
  { find Cargo.* src templates -type f -print0 | LC_ALL=C sort -z | xargs -0 tail -n +1 && cat /etc/os-release; } \
    >"$staging/inputs" 2>/dev/null || true
  echo "specgate-$target-$(sha256 "$staging/inputs")"
}

archive=$(archive_name "$target")
repository=$(get_repository)
releases=${SPECGATE_RELEASES:-${repository:+https://github.com/$repository/releases/download}}
mkdir -p "$directory"
# The same file system as the destination, so that the final rename is atomic.
staging=$(mktemp -d "$directory/.specgate.XXXXXX")
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/bin"
if $is_action; then echo "binary=$directory/specgate" >>"$GITHUB_OUTPUT"; fi

if [[ -f $checksums && -n $releases ]] &&
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --max-time 120 \
    --output "$staging/$archive" "$releases/v$version/$archive"; then
  actual=$(sha256 "$staging/$archive")
  grep -qF "$actual  $archive" "$checksums" ||
    fail "Refusing $archive of v$version: its SHA-256, $actual, is not the one in $checksums." \
      "Try again. If that fails too, report it to the repository's maintainers."
  tar -xzf "$staging/$archive" -C "$staging/bin" specgate
elif $is_action; then
  echo "cache-key=$(get_cache_key)" >>"$GITHUB_OUTPUT"
  exit
else
  echo "No release of specgate could be downloaded for this ref. Building it from source takes a few minutes."
  command -v cargo >/dev/null ||
    fail "Building specgate needs Rust. Install Rust, use a released ref, or set the Action's input 'binary'."
  cargo install --locked --path . --root "$staging"
fi

mv -f "$staging/bin/specgate" "$directory/specgate"
echo "Installed $directory/specgate"

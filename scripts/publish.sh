#!/usr/bin/env bash
# Usage: scripts/publish.sh DIRECTORY
# Releases HEAD under Cargo.toml's version, with the archives that scripts/package.sh wrote into DIRECTORY.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# -eq 1 ]] || fail "Usage: scripts/publish.sh DIRECTORY"
directory=$1
tag=v$version

git diff --quiet HEAD || fail "There are uncommitted changes. Commit them, and build the archives again."
released=$(git ls-remote origin "refs/tags/$tag")
[[ -z $released ]] || fail "$tag is already tagged. Raise the version in Cargo.toml."

archives=()
for target in "${targets[@]}"; do
  archive=$directory/$(archive_name "$target")
  [[ -f $archive ]] || fail "$archive is missing. Build it with scripts/package.sh."
  archives+=("$archive")
done

branch=$(git symbolic-ref --short HEAD) || fail "HEAD is detached. Check out the default branch."
git checkout --quiet --detach
trap 'git checkout --quiet -' EXIT
for archive in "${archives[@]}"; do
  echo "$(sha256 "$archive")  $(basename "$archive")"
done >"$checksums"
git add "$checksums"
git commit --quiet --message "Release $tag"
git push --quiet origin "HEAD:refs/tags/$tag"

if ! gh release create "$tag" --verify-tag --title "$tag" --generate-notes "${archives[@]}" "$checksums"; then
  fail "$tag is tagged but not published. Before trying again, run: git push origin :refs/tags/$tag"
fi

# Last, so that the major tag never names a commit whose archives cannot be downloaded yet.
git push --quiet --force origin "HEAD:refs/tags/${tag%%.*}"

# `pre-commit autoupdate` finds only tags that the default branch reaches. The second commit removes the checksums,
# so that later commits never download binaries that are older than their source.
git rm --quiet "$checksums"
git commit --quiet --message "Resume development after $tag"
if ! git push --quiet origin "HEAD:refs/heads/$branch"; then
  git push --quiet origin "HEAD:refs/heads/release/$tag"
  fail "$tag is published, but $branch rejected the push. Merge release/$tag into $branch with a merge commit."
fi

//! Compares a file with a Git LFS pointer, without running the LFS filter.

use std::fs::File;
use std::path::Path;

use super::Error;

/// The LFS specification's limit on the size of a pointer.
pub(super) const MAX_POINTER_BYTES: u64 = 1024;

/// Returns `true` if `blob` is an LFS pointer to the content of the file at `path`, whose length is `size`.
pub(super) fn is_pointer_to_file(blob: &[u8], path: &Path, size: u64) -> Result<bool, Error> {
    let text = std::str::from_utf8(blob).unwrap_or_default();
    let find_value = |key| text.lines().find_map(|line| line.strip_prefix(key));
    if !text.starts_with("version https://git-lfs.github.com/spec/") || find_value("size ") != Some(&size.to_string()) {
        return Ok(false);
    }
    let file = File::open(path).map_err(Error::wrap_io_error(path))?;
    let mut writer = gix::hash::io::Write::new(std::io::sink(), gix::hash::Kind::Sha256);
    std::io::copy(&mut &file, &mut writer).map_err(Error::wrap_io_error(path))?;
    let digest = writer.hash.try_finalize().map_err(Error::wrap_git_error(path.display()))?;
    Ok(find_value("oid sha256:") == Some(&digest.to_string()))
}

//! Finds and reads JUnit XML reports on disk. They are usually ignored by git, so no tree has them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{Error, ReportedResults, junit};
use crate::execution::test_driver::TestResult;
use crate::util::text::{self, LineIndex};

const MAX_REPORT_MIB: u64 = 256;

/// Reads the reports that match `patterns`. Each pattern must match at least one file. Returns `None` if there are no patterns.
pub fn read_reports(patterns: &[String]) -> Result<Option<ReportedResults>, Error> {
    let mut paths = Vec::new();
    for pattern in patterns {
        match find_matching_files(pattern)? {
            matches if matches.is_empty() => return Err(Error::NoReport(pattern.clone())),
            matches => paths.extend(matches),
        }
    }
    paths.sort();
    paths.dedup();
    let reports = paths.iter().map(|path| read_report(path)).collect::<Result<_, _>>()?;
    Ok((!patterns.is_empty()).then_some(ReportedResults { reports }))
}

pub(super) fn read_report(path: &Path) -> Result<Vec<TestResult>, Error> {
    let read_bytes = || {
        let mut bytes = Vec::new();
        File::open(path)?.take((MAX_REPORT_MIB << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_REPORT_MIB << 20 {
            return Err(io::Error::other(format!("the file exceeds {MAX_REPORT_MIB} MiB; split the run into shards")));
        }
        Ok(bytes)
    };
    let xml = text::decode(&read_bytes().map_err(|source| Error::UnreadableReport { path: path.into(), source })?);
    junit::parse_report(&xml).map_err(|error| Error::MalformedReport {
        path: path.into(),
        line: LineIndex::new(&xml).get_line_number(error.offset),
        cause: text::escape_control_characters(&error.cause).into_owned(),
    })
}

fn find_matching_files(pattern: &str) -> Result<Vec<PathBuf>, Error> {
    if Path::new(pattern).is_file() {
        return Ok(vec![pattern.into()]);
    }
    let literal_prefix = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let (root, suffix) = pattern.split_at(literal_prefix.rfind('/').map_or(0, |offset| offset + 1));
    let glob = GlobBuilder::new(suffix).literal_separator(true).build();
    let matcher = glob.map_err(|source| Error::InvalidGlob { pattern: pattern.to_owned(), source })?.compile_matcher();
    let max_depth = if suffix.contains("**") { usize::MAX } else { suffix.matches('/').count() };
    let (mut matches, mut pending) = (Vec::new(), vec![(PathBuf::new(), 0)]);
    while let Some((directory, depth)) = pending.pop() {
        // As in a shell, an unreadable directory has no matches.
        let entries = fs::read_dir(Path::new(".").join(root).join(&directory)).into_iter().flatten().flatten();
        for entry in entries {
            let relative_path = directory.join(entry.file_name());
            if !entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                let is_match = matcher.is_match(&relative_path) && entry.path().is_file();
                matches.extend(is_match.then(|| Path::new(root).join(relative_path)));
            } else if depth < max_depth && entry.file_name() != ".git" {
                pending.push((relative_path, depth + 1));
            }
        }
    }
    Ok(matches)
}

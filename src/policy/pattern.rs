//! Paths and globs in a policy.

use globset::{Glob, GlobBuilder, GlobSet};

use super::Error;
use crate::git::Tree;
use crate::util::paths::get_parent;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A file path, directory path or glob, relative to the repository root. `*` does not match `/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    globs: Vec<Glob>,
}

impl Pattern {
    /// Parses a pattern that is matched from the repository root. A directory matches every file under it.
    pub(super) fn parse_anchored(source_text: &str) -> Result<Self, String> {
        let parts: Vec<_> = source_text.trim().split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.is_empty() || parts.contains(&"..") {
            return Err(format!("`{source_text}` is not a path inside the repository"));
        }
        let text = parts.join("/");
        let mut glob_variants = vec![text.clone()];
        if text.contains(['[', '{']) {
            // Names such as `[id].test.ts` are common in web projects.
            glob_variants.push(globset::escape(&text));
        }
        if parts.last().is_some_and(|name| !name.contains('*')) || source_text.ends_with('/') {
            glob_variants.push(format!("{text}/**"));
        }
        let globs = glob_variants.iter().map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
        Ok(Self { globs: globs.collect::<Result<_, _>>().map_err(|error| error.to_string())?, text })
    }

    /// Like [`Self::parse_anchored`], but a glob without a separator, such as `*.golden`, matches in every
    /// directory.
    pub(super) fn parse_unanchored(source_text: &str) -> Result<Self, String> {
        if source_text.contains('*') && !source_text.contains(['/', '\\']) {
            return Self::parse_anchored(&format!("**/{source_text}"));
        }
        Self::parse_anchored(source_text)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn is_glob(&self) -> bool {
        self.text.contains(WILDCARDS)
    }

    /// Returns the directory before the first wildcard, or the whole path if it has no wildcard.
    pub fn get_root_directory(&self) -> &str {
        self.text.find(WILDCARDS).map_or(&self.text, |wildcard| get_parent(&self.text[..=wildcard]))
    }

    /// Returns the matching files in `tree`. Only the directory before the first wildcard is traversed.
    pub fn find_files(&self, tree: &Tree) -> Result<Vec<String>, Error> {
        if tree.is_file(&self.text)? {
            return Ok(vec![self.text.clone()]);
        }
        let Some(wildcard) = self.text.find(WILDCARDS) else { return Ok(tree.list_files(&self.text)?) };
        let (directory, rest) = self.text.split_at(self.text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let matches_directories = self.globs.iter().any(|glob| glob.glob().ends_with("/**"));
        let mut files = if rest.contains('/') || rest.contains("**") || matches_directories {
            tree.list_files(directory)?
        } else {
            let entries = tree.list_directory(directory)?;
            entries
                .iter()
                .filter(|entry| entry.kind.is_blob())
                .map(|entry| format!("{directory}{}", entry.name))
                .collect()
        };
        let set = build_glob_set([self])?;
        files.retain(|path| set.is_match(path));
        Ok(files)
    }
}

pub fn build_glob_set<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Result<GlobSet, Error> {
    Ok(GlobSet::new(patterns.into_iter().flat_map(|pattern| &pattern.globs))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_common_path_notations() {
        for (pattern, path, expected) in [
            ("qa", "qa/unit/a.py", true),
            ("./qa/", "qa/a.py", true),
            ("qa\\**", "qa/unit/a.py", true),
            ("qa/*", "qa/unit/a.py", false),
            ("qa", "src/qa/a.py", false),
            ("*.golden", "a/b/c.golden", true),
            ("app/[id].test.ts", "app/[id].test.ts", true),
        ] {
            let parsed = Pattern::parse_unanchored(pattern).unwrap();
            assert_eq!(build_glob_set([&parsed]).unwrap().is_match(path), expected, "{pattern} on {path}");
            assert!(
                !expected || crate::util::paths::iter_ancestors(path).any(|it| it == parsed.get_root_directory()),
                "{pattern}"
            );
        }
    }
}

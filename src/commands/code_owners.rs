//! Finds the owners of a path, using GitHub's CODEOWNERS semantics.
//!
//! Patterns are interpreted rather than compiled: a run queries few paths, and a file may have thousands of
//! rules.

use crate::gate::OwnerLookup;
use crate::git::{self, Tree};
use crate::util::text;

/// The paths that GitHub searches, in order. Only the first existing file is used.
pub const LOCATIONS: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

/// GitHub ignores a larger file.
const MAX_BYTES: usize = 3 * 1024 * 1024;

#[derive(Debug, Default)]
pub struct CodeOwners {
    /// The file that the rules come from, if there is one.
    pub path: Option<&'static str>,
    rules: Vec<Rule>,
}

#[derive(Debug)]
struct Rule {
    /// One pattern for each component of a path from the root.
    pattern: Vec<GlobToken<Vec<GlobToken<Option<char>>>>>,
    owners: Vec<String>,
}

/// One element of a glob over path components, or over the characters of a component (where `None` is `?`).
#[derive(Debug)]
enum GlobToken<T> {
    AnySequence,
    Single(T),
}

impl CodeOwners {
    /// Reads the file that GitHub would use. For a pull request, that is base's.
    pub fn read(tree: &Tree) -> Result<Self, git::Error> {
        for path in LOCATIONS {
            if let Some(bytes) = tree.read(path)? {
                let text = if bytes.len() > MAX_BYTES { String::new() } else { text::decode(&bytes) };
                return Ok(Self { path: Some(path), ..Self::parse(&text) });
            }
        }
        Ok(Self::default())
    }

    /// Skips invalid lines, as GitHub does.
    pub fn parse(text: &str) -> Self {
        Self { path: None, rules: text.lines().filter_map(Rule::parse).collect() }
    }

    /// Returns the owners of the last rule that matches `path`. Empty if no rule matches or that rule has no
    /// owners.
    pub fn find_owners(&self, path: &str) -> &[String] {
        let components: Vec<Vec<char>> = path.split('/').map(|name| name.chars().collect()).collect();
        let matches_path = |rule: &&Rule| {
            matches_glob(&rule.pattern, &components, |pattern, name| {
                matches_glob(pattern, name, |expected, actual| expected.is_none_or(|expected| expected == *actual))
            })
        };
        self.rules.iter().rev().find(matches_path).map_or(&[], |rule| &rule.owners)
    }
}

/// Reads the code owners of `tree` for the gate.
pub fn read_owner_lookup(tree: &Tree) -> Result<OwnerLookup, git::Error> {
    let owners = CodeOwners::read(tree)?;
    Ok(Box::new(move |path| owners.find_owners(path).to_vec()))
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = line.split('#').next()?.trim();
        let end = line.char_indices().find(|&(offset, c)| c.is_whitespace() && !line[..offset].ends_with('\\'));
        let (glob, owners) = line.split_at(end.map_or(line.len(), |(offset, _)| offset));
        let owners: Vec<String> = owners.split_whitespace().map(String::from).collect();
        if glob.is_empty() || glob.starts_with('!') || !owners.iter().all(|owner| is_owner(owner)) {
            return None;
        }

        let mut pattern = Vec::new();
        if !glob.trim_end_matches('/').contains('/') {
            pattern.push(GlobToken::AnySequence);
        }
        for name in glob.split('/').filter(|name| !name.is_empty()) {
            pattern.push(if name == "**" {
                GlobToken::AnySequence
            } else {
                GlobToken::Single(parse_component_pattern(name)?)
            });
        }
        if glob.ends_with('/') || glob.ends_with("/**") {
            pattern.push(GlobToken::Single(vec![GlobToken::AnySequence]));
        }
        // Unlike in .gitignore, `docs/*` matches only the direct children of the directory.
        if !glob.ends_with("/*") {
            pattern.push(GlobToken::AnySequence);
        }
        Some(Self { pattern, owners })
    }
}

/// Returns `true` if `word` is `@user`, `@org/team` or an email address.
pub fn is_owner(word: &str) -> bool {
    word.split_once('@').is_some_and(|(_, name)| !name.is_empty() && !name.contains([',', '@']))
}

/// Parses one path component. Returns `None` for a character range or a trailing backslash, which GitHub
/// rejects.
fn parse_component_pattern(name: &str) -> Option<Vec<GlobToken<Option<char>>>> {
    let mut pattern = Vec::new();
    let mut chars = name.chars();
    while let Some(c) = chars.next() {
        pattern.push(match c {
            '*' => GlobToken::AnySequence,
            '?' => GlobToken::Single(None),
            '[' | ']' => return None,
            '\\' => GlobToken::Single(Some(chars.next()?)),
            _ => GlobToken::Single(Some(c)),
        });
    }
    Some(pattern)
}

/// Returns `true` if `pattern` matches `items`. Only the most recent wildcard is backtracked, so the running
/// time is O(`pattern.len()` * `items.len()`).
fn matches_glob<P, T>(pattern: &[GlobToken<P>], items: &[T], predicate: impl Fn(&P, &T) -> bool) -> bool {
    let (mut token_index, mut item_index) = (0, 0);
    let mut backtrack = None;
    while item_index < items.len() {
        (token_index, item_index) = match (pattern.get(token_index), backtrack) {
            (Some(GlobToken::Single(token)), _) if predicate(token, &items[item_index]) => {
                (token_index + 1, item_index + 1)
            }
            (Some(GlobToken::AnySequence), _) => *backtrack.insert((token_index + 1, item_index)),
            (_, Some((next_token_index, sequence_end))) => *backtrack.insert((next_token_index, sequence_end + 1)),
            (_, None) => return false,
        };
    }
    pattern[token_index..].iter().all(|part| matches!(part, GlobToken::AnySequence))
}

#[cfg(test)]
mod tests {
    use super::CodeOwners;

    #[test]
    fn patterns_match_as_on_github() {
        let table: &[(&str, &[&str], &[&str])] = &[
            ("*", &["a", "a/b/c.md"], &[]),
            ("*.md", &["a.md", "specs/billing.md"], &["a.mdx", "a.MD"]),
            ("/*", &["a"], &["a/b"]),
            ("docs/*", &["docs/a.md"], &["docs/a/b.md", "x/docs/a.md"]),
            ("apps/", &["apps/a", "x/apps/a/b"], &["apps", "myapps/a"]),
            ("/docs/", &["docs/a", "docs/a/b"], &["x/docs/a"]),
            ("specs", &["specs", "specs/a", "x/specs/a"], &["specs.md"]),
            ("specs/billing.md", &["specs/billing.md"], &["x/specs/billing.md"]),
            ("**/logs", &["logs/a", "x/y/logs/a"], &["x/logs.txt"]),
            ("specs/**", &["specs/a", "specs/a/b"], &["specs"]),
            ("a/**/z.md", &["a/z.md", "a/b/c/z.md"], &["b/a/z.md"]),
            ("v?.md", &["v1.md", "vé.md"], &["v10.md"]),
            (r"my\ specs/", &["my specs/a"], &["my/a"]),
            (r"/app/\[id\]/", &["app/[id]/a"], &["app/i/a"]),
            ("[ab].md", &[], &["a.md", "[ab].md"]),
            ("!a.md", &[], &["a.md", "b.md", "!a.md"]),
            (r"\#a", &[], &["#a"]),
        ];
        for (pattern, matching, non_matching) in table {
            let file = CodeOwners::parse(&format!("{pattern} @team"));
            for path in *matching {
                assert_eq!(file.find_owners(path), ["@team"], "{pattern} on {path}");
            }
            for path in *non_matching {
                assert!(file.find_owners(path).is_empty(), "{pattern} on {path}");
            }
        }
    }

    #[test]
    fn the_last_valid_line_wins() {
        let file = CodeOwners::parse(
            "# all\r\n* @all\r\n\r\n  /specs/\t@acme/billing  a@example.com # money\r\n/specs/draft.md\r\n/specs/ nobody\r\n",
        );
        assert_eq!(file.find_owners("README.md"), ["@all"]);
        assert_eq!(file.find_owners("specs/billing.md"), ["@acme/billing", "a@example.com"]);
        assert!(file.find_owners("specs/draft.md").is_empty());
    }

    #[test]
    fn many_wildcards_do_not_take_exponential_time() {
        let file = CodeOwners::parse(&format!("{}{}b @team", "**/".repeat(50), "*a".repeat(50)));
        assert!(file.find_owners(&vec!["a".repeat(100); 50].join("/")).is_empty());
    }
}

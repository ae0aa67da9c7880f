//! Compares the titles of a test with the names that runners report, which differ in separators and parameters.

use crate::execution::test_driver::TestResult;

/// The characters that runners put between titles, or substitute for a space.
const SEPARATORS: [char; 7] = ['>', '›', ':', '.', '/', '_', '$'];

/// A normalized title in which any text may lie between consecutive `segments`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TitlePattern {
    segments: Vec<String>,
}

/// Joins `titles`, replacing each run of whitespace and separators with one space.
pub fn normalize_titles<'a>(titles: impl IntoIterator<Item = &'a str>) -> String {
    let parts = titles.into_iter().flat_map(|it| it.split(|c: char| c.is_whitespace() || SEPARATORS.contains(&c)));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl TitlePattern {
    /// Parses `templates`, in which `%s`, `$name` and `{0}` are placeholders for the values of a table row.
    pub fn parse(templates: &[String]) -> Self {
        let template = templates.join(" ");
        let (mut segments, mut segment, mut rest) = (Vec::new(), String::new(), template.as_str());
        while let Some(character) = rest.chars().next() {
            let suffix = &rest[character.len_utf8()..];
            let measure_name =
                || suffix.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(suffix.len());
            let placeholder_length = match character {
                '%' if suffix.starts_with(|c| "sdifjopOc#$%".contains(c)) => 1,
                '$' if suffix.starts_with('#') => 1,
                '$' => measure_name(),
                '{' if suffix[measure_name()..].starts_with('}') => measure_name() + 1,
                _ => 0,
            };
            if placeholder_length == 0 {
                segment.push(character);
            } else {
                segments.push(normalize_titles([&*std::mem::take(&mut segment)]));
            }
            rest = &suffix[placeholder_length..];
        }
        segments.push(normalize_titles([&*segment]));
        Self { segments }
    }

    pub fn has_placeholders(&self) -> bool {
        self.segments.len() > 1
    }

    /// Returns the words that every matching title contains. A word beside a placeholder may be part of a longer one.
    pub fn list_required_words(&self) -> Vec<&str> {
        let last_index = self.segments.len() - 1;
        let mut required = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let words: Vec<_> = split_words(segment).collect();
            let end = words.len().saturating_sub(usize::from(index < last_index));
            required.extend(words.get(usize::from(index > 0)..end).unwrap_or_default());
        }
        required
    }

    pub fn matches(&self, title: &str) -> bool {
        let [first, middle @ .., last] = &self.segments[..] else { return self.segments[0] == title };
        let rest = title.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        rest.is_some_and(|rest| {
            middle.iter().try_fold(rest, |rest, it| Some(rest.split_once(it.as_str())?.1)).is_some()
        })
    }
}

/// Returns `name` without the parameters that a runner appends to an identifier: `test_refund[10]`, `refund(int)[1]`.
pub fn strip_parameters(name: &str) -> &str {
    let identifier = name.split(['[', '(', '{']).next().unwrap_or_default().trim_end();
    let is_parametrized = name.ends_with([']', ')', '}']) && !identifier.is_empty() && !identifier.contains(' ');
    if is_parametrized { identifier } else { name }
}

/// Returns `name` without the scheduling group that a parallel runner appends to an identifier: `test_refund[10]@db`.
pub fn strip_worker_group(name: &str) -> &str {
    let is_identifier = |text: &str| text.chars().all(crate::util::text::is_word_character);
    let parts =
        name.rsplit_once('@').filter(|(test, group)| is_identifier(strip_parameters(test)) && is_identifier(group));
    parts.map_or(name, |(test, _)| test)
}

/// Returns `true` if `suffix` consists of the last components of `path`.
pub fn has_path_suffix(path: &str, suffix: &str) -> bool {
    let prefix = path.strip_suffix(suffix.trim_start_matches("./"));
    !suffix.is_empty() && prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('/'))
}

/// Returns the rest of `class_name` if it starts with the file `path`, as a path or in dotted form: `.TestPlan` for
/// `tests.test_a.TestPlan` and `tests/test_a.py`.
pub fn strip_file_scope<'a>(class_name: &'a str, path: &str) -> Option<&'a str> {
    if has_path_suffix(path, class_name) {
        return Some("");
    }
    let module = path.rsplit_once('.').map_or(path, |(module, _)| module).replace('.', "/");
    let mut ends = class_name.match_indices(['.', '$']).map(|(offset, _)| offset).chain([class_name.len()]).rev();
    ends.find(|end| has_path_suffix(&module, &class_name[..*end].replace('.', "/"))).map(|end| &class_name[end..])
}

/// Returns each list of suite titles that may precede the name of `result`, assuming that it belongs to the file
/// `path`. Runners distribute the file and the suites over `class_name`, `suites` and `name` in different ways.
pub fn list_title_prefixes<'a>(result: &'a TestResult, path: &'a str) -> Vec<Vec<&'a str>> {
    let (class_name, name) = (result.class_name.trim(), result.name.trim());
    let suites: Vec<_> = result.suites.iter().map(String::as_str).collect();
    let mut prefixes = vec![vec![class_name]];
    if let Some(classes) = strip_file_scope(class_name, path) {
        // In some languages, the file is named after the outermost class.
        prefixes.extend([vec![classes], vec![crate::util::paths::get_stem(path), classes]]);
    }
    if name.ends_with(class_name) {
        prefixes.push(Vec::new());
    } else if let Some(prefix) = class_name.strip_suffix(name) {
        prefixes.push(vec![prefix]);
    }
    if suites.first().is_some_and(|suite| has_path_suffix(path, suite)) {
        prefixes.push(suites[1..].to_vec());
    }
    prefixes.push(suites);
    prefixes
}

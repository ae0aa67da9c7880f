//! A structural diff between two filtered values.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::{self, Display};

use super::{Field, MAX_EXCERPT_CHARACTERS, Value, create_excerpt, is_plain_name};

const MAX_DIFFERENCES: usize = 5;

#[derive(Clone, Copy)]
pub enum Strictness<'a> {
    /// Every difference counts. For two runs of one revision.
    Exact,
    /// Ignores a private field that is added or renamed, and the name of a class that exists in only one revision.
    AcrossRevisions { unshared_classes: &'a BTreeSet<String> },
}

/// One differing member. `before` is prefixed with the member's path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub before: String,
    pub after: String,
}

struct Differ<'a> {
    strictness: Strictness<'a>,
    differences: Vec<Difference>,
    limit: usize,
}

impl Value {
    /// Returns the differences between this value and `after`, up to `MAX_DIFFERENCES`. `path` names both.
    pub fn find_differences(&self, path: &str, after: &Self, strictness: Strictness) -> Vec<Difference> {
        let mut differ = Differ { strictness, differences: Vec::new(), limit: MAX_DIFFERENCES };
        differ.compare_values(path, self, after);
        differ.differences
    }
}

impl Differ<'_> {
    fn is_equivalent(&self, before: &Value, after: &Value) -> bool {
        let mut differ = Differ { strictness: self.strictness, differences: Vec::new(), limit: 1 };
        differ.compare_values("", before, after);
        differ.differences.is_empty()
    }

    fn record_difference(&mut self, path: &str, before: impl Display, after: impl Display) {
        if self.differences.len() < self.limit {
            self.differences.push(Difference::new(path, &before.to_string(), &after.to_string()));
        }
    }

    /// Returns `true` if `class` exists in both revisions. `None` is a built-in type, which always does.
    fn is_shared_class(&self, class: Option<&str>) -> bool {
        match (self.strictness, class) {
            (Strictness::AcrossRevisions { unshared_classes }, Some(class)) => !unshared_classes.contains(class),
            _ => true,
        }
    }

    fn compare_values(&mut self, path: &str, before: &Value, after: &Value) {
        if self.differences.len() >= self.limit || before == after {
            return;
        }
        let ((old, old_class), (new, new_class)) = (before.split_class(), after.split_class());
        if old_class != new_class && self.is_shared_class(old_class) && self.is_shared_class(new_class) {
            return self.record_difference(path, before, after);
        }
        match (old, new) {
            _ if old == new => {}
            (Value::List(old), Value::List(new)) | (Value::Tuple(old), Value::Tuple(new)) => {
                for index in 0..old.len().max(new.len()) {
                    self.compare_members(&format!("{path}[{index}]"), "item", old.get(index), new.get(index));
                }
            }
            (Value::Set(old), Value::Set(new)) if self.are_equivalent_sets(old, new) => {}
            (Value::Map(old), Value::Map(new)) => self.compare_entries(path, old, new),
            (Value::Object(old), Value::Object(new)) => self.compare_fields(path, old, new),
            _ => self.record_difference(path, before, after),
        }
    }

    /// Compares the member at `path`, which may be absent from one side. `noun` describes it in that case.
    fn compare_members(&mut self, path: &str, noun: &str, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            (Some(before), Some(after)) => self.compare_values(path, before, after),
            (Some(before), None) => self.record_difference(path, before, format_args!("({noun} removed)")),
            (None, Some(after)) => self.record_difference(path, "(absent)", format_args!("({noun} added) {after}")),
            (None, None) => {}
        }
    }

    fn are_equivalent_sets(&self, old: &[Value], new: &[Value]) -> bool {
        let mut unmatched: VecDeque<_> = new.iter().collect();
        old.len() == new.len()
            && old.iter().all(|item| {
                let index = unmatched.iter().position(|candidate| self.is_equivalent(item, candidate));
                index.and_then(|index| unmatched.remove(index)).is_some()
            })
    }

    fn compare_entries(&mut self, path: &str, old: &[(Value, Value)], new: &[(Value, Value)]) {
        let format_path = |key: &Value| match key {
            Value::String(name) => join_path(path, name),
            _ => format!("{path}[{key}]"),
        };
        let (pairs, mut added) = pair_by_key(old, new, |(key, _)| key);
        for ((key, before), mut after) in pairs {
            if self.differences.len() >= self.limit {
                return;
            }
            if after.is_none() {
                // An object that is a key may differ in its class or its private fields.
                let index = added.iter().position(|(candidate, _)| self.is_equivalent(key, candidate));
                after = index.and_then(|index| added.remove(index));
            }
            self.compare_members(&format_path(key), "field", Some(before), after.map(|(_, value)| value));
        }
        for (key, after) in added {
            self.compare_members(&format_path(key), "field", None, Some(after));
        }
    }

    fn compare_fields(&mut self, path: &str, old: &[Field], new: &[Field]) {
        let is_exact = matches!(self.strictness, Strictness::Exact);
        let is_ignorable = |field: &Field| field.is_private && !is_exact;
        let (pairs, mut added) = pair_by_key(old, new, |field| &field.name);
        for (before, after) in pairs {
            if self.differences.len() >= self.limit {
                return;
            }
            let is_renamed = |it: &&Field| is_ignorable(it) && self.is_equivalent(&before.value, &it.value);
            if after.is_none()
                && is_ignorable(before)
                && let Some(index) = added.iter().position(is_renamed)
            {
                added.remove(index);
                continue;
            }
            self.compare_members(
                &join_path(path, &before.name),
                "field",
                Some(&before.value),
                after.map(|it| &it.value),
            );
        }
        for after in added.into_iter().filter(|field| !is_ignorable(field)) {
            self.compare_members(&join_path(path, &after.name), "field", None, Some(&after.value));
        }
    }
}

/// Pairs each of `old` with the next member of `new` that has its key. Also returns the unpaired members of `new`.
fn pair_by_key<'a, T, K: Ord + 'a>(
    old: &'a [T],
    new: &'a [T],
    get_key: fn(&'a T) -> &'a K,
) -> (Vec<(&'a T, Option<&'a T>)>, VecDeque<&'a T>) {
    let mut unpaired = BTreeMap::<_, VecDeque<_>>::new();
    for member in new {
        unpaired.entry(get_key(member)).or_default().push_back(member);
    }
    let pairs = old.iter().map(|it| (it, unpaired.get_mut(get_key(it)).and_then(VecDeque::pop_front))).collect();
    (pairs, unpaired.into_values().flatten().collect())
}

fn join_path(path: &str, name: &str) -> String {
    if is_plain_name(name) { format!("{path}.{name}") } else { format!("{path}[{name:?}]") }
}

impl Difference {
    /// Creates the difference at `path`. Long values are truncated around their first differing character.
    pub fn new(path: &str, before: &str, after: &str) -> Self {
        let common_length = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
        let has_long_common_prefix = common_length > MAX_EXCERPT_CHARACTERS * 3 / 4;
        let start = if has_long_common_prefix { common_length - MAX_EXCERPT_CHARACTERS / 4 } else { 0 };
        let label =
            if path.is_empty() { String::new() } else { create_excerpt(path.trim_start_matches('.'), 0) + ": " };
        Self { before: label + &create_excerpt(before, start), after: create_excerpt(after, start) }
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} -> {}", self.before, self.after)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{OutputFilter, Token};
    use super::*;

    fn diff_json(before: &str, after: &str) -> Vec<String> {
        let filter = OutputFilter { scrub: vec!["id".into()], ..OutputFilter::default() };
        let [before, after] = [before, after].map(|it| filter.apply(&Value::from_json(it).unwrap()).unwrap());
        before.find_differences("", &after, Strictness::Exact).iter().map(Difference::to_string).collect()
    }

    #[test]
    fn a_difference_is_named_by_its_path() {
        let actual = diff_json(r#"{"id":1,"lines":[{"net":1.0}],"a b":1}"#, r#"{"lines":[{"net":1.00},"x"],"id":2}"#);
        let expected = [
            r#"["a b"]: 1 -> (field removed)"#,
            "lines[0].net: 1.0 -> 1.00",
            r#"lines[1]: (absent) -> (item added) "x""#,
        ];
        assert_eq!(actual, expected);
    }

    #[test]
    fn a_long_string_is_shown_where_it_differs() {
        let long = "x".repeat(5000);
        let actual = diff_json(&format!(r#"["{long}20.00{long}"]"#), &format!(r#"["{long}18.33{long}"]"#));
        assert!(actual[0].contains("x20.00x") && actual[0].contains("x18.33x") && actual[0].len() < 500, "{actual:?}");
    }

    #[test]
    fn values_have_exact_differences_if_and_only_if_they_are_unequal() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate_value = || loop {
            let generate_token = |_| match (random.usize(..12), random.usize(..3)) {
                (0, size) => Token::List(size),
                (1, size) => Token::Set(size),
                (2, size) => Token::Map(size),
                (3, size) => Token::Object(size),
                (4, number) => Token::Public(number.to_string()),
                (5, number) => Token::Private(format!("_{number}")),
                (6 | 7, number) => Token::String(number.to_string()),
                (_, number) => Token::Scalar(number.to_string()),
            };
            if let Some(value) = Value::from_tokens((0..8).map(generate_token).collect(), &str::to_owned) {
                return OutputFilter::default().apply(&value).unwrap();
            }
        };
        for _ in 0..20_000 {
            let (before, after) = (generate_value(), generate_value());
            let differences = before.find_differences("", &after, Strictness::Exact);
            assert_eq!(differences.is_empty(), before == after, "{before} and {after}");
        }
    }
}

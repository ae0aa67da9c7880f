//! Pairs the assertion statements of a base test with those of a head test, as a reader of the diff would: each has at
//! most one counterpart, and a head statement that resembles several base statements equally has none.

use rustc_hash::FxHashSet;

use crate::claims::matching::MAX_SCANNED;
use crate::claims::matching::indexed_test::IndexedTest;
use crate::trace::Assertion;
use crate::trace::term::{Term, combine_hashes};
use crate::util::diff::find_edits;
use crate::util::text::split_words;

/// The maximum number of pairs of edited statements that are scored.
const MAX_SCORED_PAIRS: usize = 2500;
/// The score of a common subject. Each common word scores one.
const SUBJECT_SCORE: usize = 4;
/// The number of edited statements from which a test counts as rewritten.
const MIN_REWRITTEN_STATEMENTS: usize = 3;
/// The prefixes of the words that spell an assertion rather than its operands.
const ASSERTION_WORDS: [&str; 5] = ["assert", "expect", "self", "to", "not"];

/// An assertion that only one revision has.
struct EditedStatement<'a> {
    assertion: &'a Assertion,
    /// The hash of all the conditions that the statement asserts.
    key: u128,
    words: FxHashSet<&'a str>,
    /// The index of its hunk in the diff of the two lists of assertions.
    hunk_index: usize,
    /// Its index in that hunk, if the hunk removes as many statements as it adds.
    balanced_index: Option<usize>,
}

/// The source texts of each edited statement, on base and on head.
pub struct StatementPairs(FxHashSet<[String; 2]>);

/// Returns the first assertion of each statement in the body of `test`, in source order, with the statement's key.
fn list_statements(test: &IndexedTest) -> Vec<(&Assertion, u128)> {
    let mut assertions = Vec::from_iter(test.assertions().iter().filter(|it| test.test.range.contains(&it.range)));
    assertions.sort_by_key(|it| it.range.start);
    let statements = assertions.chunk_by(|a, b| a.range.start == b.range.start);
    statements.map(|all| (all[0], all.iter().fold(0, |key, it| combine_hashes(key, it.term.hash)))).collect()
}

fn iter_subjects(assertion: &Assertion) -> impl Iterator<Item = &Term> {
    let condition = std::iter::successors(Some(&assertion.term), |it| match &it.args[..] {
        [inner] if it.kind.is_operation() => Some(inner),
        _ => None,
    });
    condition.take(3).flat_map(|it| it.args.iter().chain([it])).filter(|it| it.contains_objects)
}

fn have_common_subject(a: &Assertion, b: &Assertion) -> bool {
    iter_subjects(a).any(|a| iter_subjects(b).any(|b| a.hash == b.hash || a.range.text() == b.range.text()))
}

/// Returns how likely `new` is the edited form of `old`, or `None` if they are unrelated.
fn compute_score(old: &EditedStatement, new: &EditedStatement) -> Option<usize> {
    let has_common_subject = have_common_subject(old.assertion, new.assertion);
    let is_operand = |word: &&&str| !ASSERTION_WORDS.iter().any(|prefix| word.starts_with(prefix));
    let common_count = old.words.intersection(&new.words).filter(is_operand).count();
    let [old_count, new_count] = [old, new].map(|it| it.words.iter().filter(is_operand).count());
    let is_same_hunk = old.hunk_index == new.hunk_index;
    let has_same_index = is_same_hunk && old.balanced_index.is_some() && old.balanced_index == new.balanced_index;
    let is_related =
        has_common_subject || has_same_index || (common_count > 0 && 2 * common_count >= old_count.min(new_count));
    let similarity = SUBJECT_SCORE * usize::from(has_common_subject) + old.words.intersection(&new.words).count();
    is_related.then_some(4 * similarity + 2 * usize::from(is_same_hunk) + usize::from(has_same_index))
}

/// Returns `true` if `old` and `new` compare their subjects with strings that have less than half their words in common.
fn have_unrelated_strings(old: &Assertion, new: &Assertion) -> bool {
    let [old_words, new_words] = [old, new].map(|assertion| {
        let strings = assertion.range.text().split(['"', '\'']).skip(1).step_by(2);
        FxHashSet::from_iter(strings.flat_map(split_words))
    });
    2 * old_words.intersection(&new_words).count() < old_words.len().min(new_words.len())
}

/// Returns `true` if another of the `statements` reads a subject of `statement`.
fn has_shared_subject(statement: &EditedStatement, statements: &[EditedStatement]) -> bool {
    let mut others = statements.iter().filter(|it| !std::ptr::eq(*it, statement));
    others.any(|other| have_common_subject(statement.assertion, other.assertion))
}

/// Returns `true` if `statement` is an assignment that asserts only implicitly, by unpacking its value.
fn is_unpacking(statement: &EditedStatement) -> bool {
    let first_line = statement.assertion.range.text().lines().next().unwrap_or_default();
    first_line.split_once(" = ").is_some_and(|(target, _)| target.contains([',', '[']) && !target.contains(['.', '(']))
}

/// Returns the statements that the diff of `base` and `head` removes and adds, or `None` if there are too many.
fn list_edited_statements<'a>(base: &'a IndexedTest, head: &'a IndexedTest) -> Option<[Vec<EditedStatement<'a>>; 2]> {
    let statements = [base, head].map(list_statements);
    if statements.iter().any(|it| it.len() > MAX_SCANNED) {
        return None;
    }
    let [old_keys, new_keys] = statements.each_ref().map(|it| Vec::from_iter(it.iter().map(|(_, key)| *key)));
    let mut edited = [Vec::new(), Vec::new()];
    for (hunk_index, edit) in find_edits(&old_keys, &new_keys).into_iter().enumerate() {
        let is_balanced = edit.old_range().len() == edit.new_range().len();
        for (side, range) in [edit.old_range(), edit.new_range()].into_iter().enumerate() {
            edited[side].extend(statements[side][range].iter().enumerate().map(|(index, &(assertion, key))| {
                EditedStatement {
                    assertion,
                    key,
                    words: split_words(assertion.range.text()).collect(),
                    hunk_index,
                    balanced_index: is_balanced.then_some(index),
                }
            }));
        }
    }
    Some(edited).filter(|[removed, added]| removed.len() * added.len() <= MAX_SCORED_PAIRS)
}

impl StatementPairs {
    /// Returns `None` if the tests have too many statements to pair.
    pub fn from_tests(base: &IndexedTest, head: &IndexedTest) -> Option<Self> {
        let [mut removed, mut added] = list_edited_statements(base, head)?;
        // A statement that only moved, or whose inputs were edited elsewhere, is its own counterpart.
        let is_same_text =
            |a: &EditedStatement, b: &EditedStatement| a.assertion.range.text() == b.assertion.range.text();
        for is_same in [|a: &EditedStatement, b: &EditedStatement| a.key == b.key, is_same_text] {
            removed.retain(|old| {
                let index = added.iter().position(|new| is_same(old, new));
                index.map(|index| added.remove(index)).is_none()
            });
        }
        let mut scores = Vec::new();
        for (old_index, old) in removed.iter().enumerate() {
            // If several rewritten assertions read one subject, only their string literals distinguish them.
            let needs_related_string = removed.len() >= MIN_REWRITTEN_STATEMENTS && has_shared_subject(old, &removed);
            let may_correspond = |new: &EditedStatement| {
                is_unpacking(old) == is_unpacking(new)
                    && !(needs_related_string && have_unrelated_strings(old.assertion, new.assertion))
            };
            let new_scores =
                added.iter().map(|new| compute_score(old, new).filter(|_| may_correspond(new))).enumerate();
            scores.extend(new_scores.filter_map(|(new_index, score)| Some((score?, old_index, new_index))));
        }
        scores.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        let mut pairs = FxHashSet::default();
        while let Some(&(score, old_index, new_index)) = scores.first() {
            let is_ambiguous = scores[1..].iter().any(|it| it.0 == score && it.2 == new_index);
            scores.retain(|it| it.2 != new_index && (is_ambiguous || it.1 != old_index));
            let texts = [&removed[old_index], &added[new_index]].map(|it| it.assertion.range.text().to_owned());
            pairs.extend((!is_ambiguous).then_some(texts));
        }
        Some(Self(pairs))
    }

    /// Returns `true` if the head assertion `new` may be the edited form of the base assertion `old`.
    pub fn contains(&self, old: &Assertion, new: &Assertion) -> bool {
        old.term.hash == new.term.hash
            || old.range.text() == new.range.text()
            || self.0.contains(&[old, new].map(|it| it.range.text().to_owned()))
    }
}

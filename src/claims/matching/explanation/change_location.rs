//! Finds the edited lines that cause the differences between two claims. The differing terms may be in unedited
//! code.

use crate::claims::matching::differ::{Difference, MAX_DIFFERENCES};
use crate::claims::matching::formatting::{create_change, format_difference, is_diffed_in_full, is_displayed_in_full};
use crate::claims::matching::operands::to_statement_term;
use crate::finding::{Change, ChangeKind, Side};
use crate::symbols::SymbolDiff;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Assertion, GuardKind, Intrinsic};
use crate::util::text::{is_comment_or_blank, split_words};

/// The maximum number of lines searched for an added line, and of literals searched for an edited one.
const MAX_SEARCH_CANDIDATES: usize = 400;

/// Locates changes given the source ranges of a base test and of its successor on head.
pub struct ChangeLocator<'a> {
    symbol_diff: &'a SymbolDiff<'a>,
    old_test: &'a SourceRange,
    new_test: &'a SourceRange,
}

/// The changes that are reported for one claim.
#[derive(Clone)]
pub struct Explanation {
    pub changes: Vec<Change>,
    /// `false` if `changes` refer only to code whose source text is identical on both revisions.
    pub shows_edit: bool,
}

impl From<Change> for Explanation {
    fn from(change: Change) -> Self {
        Self { changes: vec![change], shows_edit: true }
    }
}

fn has_same_text(Difference { before, after, .. }: &Difference) -> bool {
    before.as_ref().zip(after.as_ref()).is_some_and(|(old, new)| old.range.text() == new.range.text())
}

fn is_pair(difference: &Difference) -> bool {
    difference.before.is_some() && difference.after.is_some()
}

/// Returns `true` if `difference` replaces one value with another, as opposed to an expression or a condition.
fn is_value_pair(Difference { before, after, .. }: &Difference) -> bool {
    let is_value = |term: &Term| term.args.is_empty() || matches!(term.kind, TermKind::List(_) | TermKind::Record);
    [before, after].iter().all(|term| term.as_ref().is_some_and(is_value))
}

/// Returns `true` if the displayed text of `outer` contains `inner.before` or `inner.after`, so `inner` is redundant.
fn is_covered_by(inner: &Difference, outer: &Difference) -> bool {
    let is_part = |part: &Option<Term>, whole: &Option<Term>| {
        part.as_ref().zip(whole.as_ref()).is_some_and(|(part, whole)| {
            let is_displayed = || is_displayed_in_full(whole) || (is_pair(outer) && is_diffed_in_full(whole));
            whole.range.contains(&part.range)
                && (!part.range.contains(&whole.range) || (is_pair(inner) && !is_pair(outer)))
                && is_displayed()
        })
    };
    (inner.kind != ChangeKind::Expected || outer.kind == ChangeKind::Expected)
        && !has_same_text(outer)
        && (is_part(&inner.before, &outer.before) || is_part(&inner.after, &outer.after))
}

/// Removes the `differences` whose text is displayed as part of another difference.
fn remove_covered_differences(mut differences: Vec<Difference>) -> Vec<Difference> {
    for index in (0..differences.len().min(MAX_DIFFERENCES)).rev() {
        if differences.iter().any(|outer| is_covered_by(&differences[index], outer)) {
            differences.remove(index);
        }
    }
    differences
}

/// Replaces misaligned `differences` with one difference between the statements of `assertions`. A misaligned one pairs
/// a whole assertion with an operand, or pairs the operands of an assertion that head wraps in a loop.
fn widen_to_statements(mut differences: Vec<Difference>, assertions: [&Assertion; 2]) -> Vec<Difference> {
    let [old_range, new_range] = assertions.map(|it| &it.range);
    let has_added_loop = differences
        .iter()
        .any(|it| it.before.is_none() && it.after.as_ref().is_some_and(|guard| guard.is_op(GuardKind::ForEach)));
    let is_misaligned = |it: &mut Difference| match (&it.before, &it.after) {
        (Some(old), Some(new)) if has_added_loop => old_range.contains(&old.range) || new_range.contains(&new.range),
        (Some(old), Some(new)) if !old.is_nullish() && !new.is_nullish() => {
            old.range.contains(old_range) != new.range.contains(new_range)
        }
        _ => false,
    };
    if old_range.text() != new_range.text()
        && let Some(kind) = differences.extract_if(.., is_misaligned).map(|it| it.kind).min()
    {
        differences.retain(|it| !has_added_loop || it.kind != ChangeKind::Disabled);
        differences.push(create_statement_difference(kind, assertions));
    }
    differences
}

fn create_statement_difference(kind: ChangeKind, assertions: [&Assertion; 2]) -> Difference {
    let [before, after] = assertions.map(|it| Some(to_statement_term(it)));
    Difference { kind, before, after }
}

/// Returns the first line of `search_range` that satisfies `predicate` and does not occur in `old`.
fn find_first_added_line(
    search_range: &SourceRange,
    old: &SourceRange,
    predicate: impl Fn(&str) -> bool,
) -> Option<SourceRange> {
    let mut start = search_range.start;
    search_range.text().split_inclusive('\n').take(MAX_SEARCH_CANDIDATES).find_map(|line| {
        let range = SourceRange { start, ..search_range.clone() };
        start += line.len() as u32;
        (predicate(line) && !is_comment_or_blank(line) && !old.text().contains(line.trim())).then_some(range)
    })
}

impl<'a> ChangeLocator<'a> {
    pub fn new(symbol_diff: &'a SymbolDiff<'a>, old_test: &'a SourceRange, new_test: &'a SourceRange) -> Self {
        Self { symbol_diff, old_test, new_test }
    }

    /// Returns changes for the `differences` on edited lines, because the others follow from them. If there are none,
    /// returns all differences, each located at the edit that probably caused it.
    pub fn locate_changes(&self, differences: Vec<Difference>, assertions: [&Assertion; 2]) -> Explanation {
        let is_edited = |Difference { before, after, .. }: &Difference| {
            before.as_ref().is_some_and(|it| self.is_edited(Side::Base, &it.range))
                || after.as_ref().is_some_and(|it| self.is_edited(Side::Head, &it.range))
        };
        let (mut edited, mut unedited): (Vec<_>, Vec<_>) =
            widen_to_statements(differences, assertions).into_iter().partition(is_edited);
        let is_consequence = |it: &Difference| {
            has_same_text(it) && it.before.iter().chain(&it.after).all(|term| term.as_literal().is_none())
        };
        let shows_edit = !edited.is_empty() || !unedited.iter().all(is_consequence);
        let statements = create_statement_difference(ChangeKind::Comparison, assertions);
        let shows_no_value = unedited.iter().all(|it| is_consequence(it) || it.kind == ChangeKind::Step);
        if edited.is_empty()
            && !unedited.is_empty()
            && shows_no_value
            && !has_same_text(&statements)
            && is_edited(&statements)
        {
            let is_expected = unedited.iter().any(|it| it.kind == ChangeKind::Expected);
            edited.push(Difference {
                kind: if is_expected { ChangeKind::Expected } else { statements.kind },
                ..statements
            });
        }
        if !edited.is_empty() {
            let conditions = unedited.iter().filter(|it| it.kind == ChangeKind::Disabled && it.after.is_some());
            let edited = remove_covered_differences(edited);
            let format = |it: &Difference| self.locate_misaligned_pair(it, &edited).or_else(|| format_difference(it));
            let mut changes = Vec::from_iter(edited.iter().chain(conditions).filter_map(format));
            let is_distinct = |it: &Change| it.before != it.after || it.before.is_none();
            let shows_edit = changes.iter().any(is_distinct);
            changes.retain(|it| is_distinct(it) || !shows_edit);
            return Explanation { changes, shows_edit };
        }
        unedited.retain(|it| !shows_edit || !is_consequence(it));
        let locate_at_cause = |difference: &Difference| {
            let change = format_difference(difference)?;
            Some(match self.find_causing_line(difference, assertions[1]) {
                Some(line) if is_pair(difference) && !is_value_pair(difference) => {
                    create_change(difference.kind, &line, Side::Head, None, None)
                }
                Some(line) => {
                    Change { path: line.source.path.clone(), line: line.get_line(), side: Side::Head, ..change }
                }
                None => change,
            })
        };
        Explanation {
            changes: remove_covered_differences(unedited).iter().filter_map(locate_at_cause).collect(),
            shows_edit,
        }
    }

    /// If `difference`, one of `all`, pairs terms that do not correspond in the source text, returns a change without
    /// values at its edited line. An inserted branch or statement shifts the terms after it, which causes such pairs.
    fn locate_misaligned_pair(&self, difference: &Difference, all: &[Difference]) -> Option<Change> {
        let (before, after) = difference.before.as_ref().zip(difference.after.as_ref())?;
        if difference.kind == ChangeKind::Disabled || after.is_op(Intrinsic::Reordered) || has_same_text(difference) {
            return None;
        }
        let is_on_same_line = |other: &&Difference| {
            let line_start = |term: &Term| term.range.extend_to_line_start().start;
            is_pair(other) && other.after.as_ref().is_some_and(|it| line_start(it) == line_start(after))
        };
        let (side, term) = match [(Side::Base, before), (Side::Head, after)]
            .map(|(side, it)| self.is_edited(side, &it.range))
        {
            [true, true] if all.iter().filter(is_on_same_line).filter(|it| !is_value_pair(it)).count() == 0 => {
                return None;
            }
            [true, true] => all.iter().filter(is_on_same_line).nth(1).map(|_| (Side::Head, after))?,
            _ if is_value_pair(difference) && !all.iter().any(|it| is_pair(it) && !is_value_pair(it)) => return None,
            [false, true] => (Side::Head, after),
            [true, false] => (Side::Base, before),
            [false, false] => return None,
        };
        Some(create_change(difference.kind, &term.range, side, None, None))
    }

    /// If `assertion` is in an unedited helper, returns the removed line that supplied one of its values.
    pub fn find_removed_input(&self, assertion: &Assertion) -> Option<SourceRange> {
        let is_in_helper = !self.old_test.contains(&assertion.range) && !self.is_edited(Side::Base, &assertion.range);
        is_in_helper.then(|| self.find_edited_literal(Side::Base, assertion))?
    }

    /// Returns `true` if the other revision lacks the lines of `range`. Searches the other test if `range` is inside
    /// the test, and the whole file otherwise.
    fn is_edited(&self, side: Side, range: &SourceRange) -> bool {
        let (own_test, other_test, other_side) = match side {
            Side::Base => (self.old_test, self.new_test, Side::Head),
            Side::Head => (self.new_test, self.old_test, Side::Base),
        };
        let lines = range.extend_to_line_start().extend_to_line_end();
        let lacks_lines = |text: &str| memchr::memmem::find(text.as_bytes(), lines.text().trim().as_bytes()).is_none();
        if own_test.contains(range) {
            return lacks_lines(other_test.extend_to_line_start().extend_to_line_end().text());
        }
        let is_in_test_file = range.source.path == own_test.source.path;
        let file = self.symbol_diff.get_project(other_side).load_source(&range.source.path);
        file.or_else(|| is_in_test_file.then(|| other_test.source.clone())).is_none_or(|it| lacks_lines(&it.text))
    }

    fn find_edited_literal(&self, side: Side, assertion: &Assertion) -> Option<SourceRange> {
        let remaining_budget = std::cell::Cell::new(MAX_SEARCH_CANDIDATES);
        let is_edited = |it: &Term| {
            it.as_literal().is_some()
                && remaining_budget.replace(remaining_budget.get().saturating_sub(1)) > 0
                && self.is_edited(side, &it.range)
        };
        Some(assertion.term.find_term(is_edited)?.range.extend_to_line_start().extend_to_line_end())
    }

    /// Finds the edit that causes `difference`, whose own lines are unedited: an added line of the test, an added line
    /// of its file that binds a name that the test uses, or an edited literal of `new_assertion`.
    fn find_causing_line(&self, difference: &Difference, new_assertion: &Assertion) -> Option<SourceRange> {
        let (old_test, new_test) = (self.old_test, self.new_test);
        let source_text =
            difference.after.as_ref().filter(|it| it.as_qualified_name().is_some()).map(|it| it.range.text());
        let defines_test_input = |line: &str| {
            let (assignment_target, is_import) =
                (line.split_once(" =").map(|it| it.0), line.starts_with("from ") || line.contains("import "));
            let is_used = |name: &str| split_words(new_test.text()).any(|it| it == name);
            let mentions_name = || {
                source_text
                    .and_then(|it| split_words(it).next())
                    .is_some_and(|name| split_words(line).any(|it| it == name))
            };
            let name = assignment_target
                .or(line.split_once(" from ").map(|it| it.0))
                .and_then(|left| split_words(left).last());
            (is_import && mentions_name())
                || (old_test.text() == new_test.text()
                    && !line.starts_with(char::is_whitespace)
                    && name.is_some_and(is_used))
        };
        let is_inside_test = difference.after.as_ref().is_none_or(|after| new_test.contains(&after.range));
        find_first_added_line(new_test, old_test, |_| !is_inside_test)
            .or_else(|| {
                find_first_added_line(
                    &SourceRange::from_source(&new_test.source),
                    &SourceRange::from_source(&old_test.source),
                    defines_test_input,
                )
            })
            .or_else(|| self.find_edited_literal(Side::Head, new_assertion).filter(|_| !is_inside_test))
    }
}

//! Converts a `Difference` into a `Change` that shows the user's source text and its location.

use super::differ::Difference;
use super::operands::split_option;
use crate::finding::{Change, ChangeKind, Side};
use crate::project::snapshots::{self, StoredSnapshot};
use crate::syntax::Literal;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{GuardKind, Intrinsic};
use crate::util::text::{dedent, split_words};

const MAX_EXCERPT_LENGTH: usize = 160;
/// The maximum length of two source texts that a change keeps whole, for reports to shorten around their difference.
const MAX_COMPARED_BYTES: usize = 2000;
const MAX_DIFFED_LINES: usize = 10;
const MAX_JOINED_LINES: usize = 40;
/// The number of words that an excerpt shows before the first different word.
const CONTEXT_WORDS: usize = 4;

/// Returns the description of `kind` if it is a guard or an intrinsic that its source text does not explain.
fn describe_operation(kind: &TermKind) -> Option<&'static str> {
    Some(match kind {
        TermKind::Guard(GuardKind::Unawaited) => "not awaited",
        TermKind::Guard(GuardKind::UnawaitedCallback) => "the test does not wait for the callback",
        TermKind::Guard(GuardKind::NotCollected) => "the runner does not collect the file",
        TermKind::Guard(GuardKind::ExceptionSuppressed) => "its failure is caught",
        TermKind::Guard(GuardKind::MayRaiseExpectedException) => "its error would pass for the expected one",
        TermKind::Guard(GuardKind::SentinelErrorAccepted) => "this error would pass for the expected one",
        TermKind::Guard(GuardKind::CallbackInvoked) => "only in a callback",
        TermKind::Guard(GuardKind::ForEach) => "for each item",
        TermKind::Intrinsic(Intrinsic::SingleIteration) => "the loop ends after one round",
        TermKind::Guard(GuardKind::EarlyExit) => "the loop may end early",
        TermKind::Guard(GuardKind::UncalledHooks) => "its class is no TestCase, so setUp and tearDown do not run",
        TermKind::Guard(GuardKind::GeneratorTest) => "the test is a generator",
        TermKind::Intrinsic(Intrinsic::BudgetExceeded) => {
            "too costly to evaluate, so it is compared by tokens, with the code that it references"
        }
        TermKind::Intrinsic(Intrinsic::Reordered) => "in another order",
        _ => return None,
    })
}

pub fn create_change(
    kind: ChangeKind,
    range: &SourceRange,
    side: Side,
    before: Option<String>,
    after: Option<String>,
) -> Change {
    Change {
        kind,
        path: range.source.path.clone(),
        line: range.get_line(),
        side,
        before,
        after,
        test: None,
        tests: 1,
        consumer: None,
        source_line: None,
        context: Default::default(),
    }
}

/// Marks `change` as one whose values describe an effect that its source lines do not show.
pub fn mark_described(mut change: Change) -> Change {
    change.context.has_description = true;
    change
}

/// Returns `line` without a comment that follows a comma.
fn strip_trailing_comment(line: &str) -> &str {
    let end = [",  # ", ", // "].iter().find_map(|marker| line.find(marker));
    end.filter(|end| line[..*end].matches(['"', '\'']).count().is_multiple_of(2)).map_or(line, |end| &line[..=end])
}

/// Returns the source text of `range`, extended to the closing bracket if it ends with an opening one.
fn get_balanced_text(range: &SourceRange) -> &str {
    let mut depth = 0;
    let closes_bracket = |character: char| {
        depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
        depth < 0
    };
    let rest = range.source.text.get(range.end as usize..).filter(|_| range.text().ends_with(['(', '[', '{']));
    let length = rest.and_then(|rest| rest.find(closes_bracket)).map_or(0, |offset| offset + 1);
    range.source.text.get(range.start as usize..range.end as usize + length).unwrap_or_default()
}

/// Joins the first lines of `text` into one, without indentation or a trailing separator.
fn join_lines(text: &str) -> String {
    let mut joined = String::new();
    let lines = text.lines().take(MAX_JOINED_LINES).map(str::trim).filter(|line| !line.is_empty());
    // The comment of an inner line would appear to include the lines after it.
    for line in lines.map(|line| if text.contains('\n') { strip_trailing_comment(line) } else { line }) {
        if line.starts_with([')', ']']) {
            joined.truncate(joined.trim_end_matches(',').len());
        } else if !joined.is_empty() && !joined.ends_with(['(', '[']) {
            joined.push(' ');
        }
        joined.push_str(line);
    }
    joined.truncate(joined.trim_end_matches([';', ',']).len());
    joined
}

/// Returns `true` if a change shows all the source text of `term`.
pub fn is_displayed_in_full(term: &Term) -> bool {
    describe_operation(&term.kind).is_none() && !is_truncated(term)
}

/// Returns `true` if a change shows every line of `term` that differs from its counterpart.
pub fn is_diffed_in_full(term: &Term) -> bool {
    describe_operation(&term.kind).is_none() && term.range.text().lines().nth(MAX_DIFFED_LINES).is_none()
}

fn is_truncated(term: &Term) -> bool {
    let text = term.range.text();
    text.len() > MAX_EXCERPT_LENGTH && join_lines(text).chars().nth(MAX_EXCERPT_LENGTH).is_some()
}

/// Joins `text` into one line and truncates it to `MAX_EXCERPT_LENGTH` characters.
pub fn format_excerpt(text: &str) -> String {
    let mut excerpt = join_lines(text);
    if let Some((end_offset, _)) = excerpt.char_indices().nth(MAX_EXCERPT_LENGTH) {
        excerpt.replace_range(end_offset.., "...");
    }
    excerpt
}

pub fn format_first_line(range: &SourceRange) -> String {
    let line = range.text().lines().next().unwrap_or_default();
    format_excerpt(if line.ends_with('(') && !line.contains(' ') { range.text() } else { line })
}

fn format_source_text(term: &Term) -> String {
    match (describe_operation(&term.kind), format_first_line(&term.range)) {
        (Some(description), line) if line.is_empty() || term.is_op(Intrinsic::BudgetExceeded) => description.to_owned(),
        (Some(description), line) if let Some([crossed_point]) = term.match_operator(Intrinsic::Reordered) => {
            format!("{line} ({description} relative to {})", format_excerpt(crossed_point.range.text()))
        }
        (Some(description), line) => format!("{line} ({description})"),
        (None, line) if line.is_empty() => format_value(term),
        _ => {
            let text = get_balanced_text(&term.range);
            // The value of an entry or an argument may be written elsewhere.
            format_excerpt(&match split_option(term) {
                Some((name, _)) if text.contains(name) => text.to_owned(),
                Some((name, value)) if value.as_literal().is_some() => format!("{name}: {}", format_value(value)),
                Some((name, _)) => format!("{name}: {text}"),
                None => text.to_owned(),
            })
        }
    }
}

/// Formats `literal`. A keyword is spelled as in `source_text`, such as `False` or `nil`.
fn format_literal(literal: &Literal, source_text: &str) -> String {
    let canonical_form = literal.to_string();
    let is_spelling = |word: &&str| match literal {
        Literal::Null => ["None", "nil"].contains(word),
        _ => word.eq_ignore_ascii_case(&canonical_form),
    };
    split_words(source_text).find(is_spelling).map_or_else(|| canonical_form.clone(), String::from)
}

/// Formats the evaluated value of `term`, for use when its source text does not distinguish it from another term.
fn format_value(term: &Term) -> String {
    let format_list = |terms: &[Term]| {
        let format_item =
            |it: &Term| if it.args.is_empty() { format_value(it) } else { format_excerpt(it.range.text()) };
        Vec::from_iter(terms.iter().take(6).map(format_item)).join(", ")
    };
    let source_text = format_excerpt(term.range.text());
    format_excerpt(&match &term.kind {
        TermKind::Literal(literal) => format_literal(literal, &source_text),
        TermKind::Ref(name) => match name.split_module() {
            Some((module, "")) => module.to_owned(),
            Some((module, export)) => format!("{export} from {module}"),
            None => name.to_string(),
        },
        TermKind::List(_) => format!("[{}]", format_list(&term.args)),
        TermKind::Member(name) => format!("{}.{name}", format_list(&term.args)),
        TermKind::Call => format!("{}({})", format_list(&term.args[..1]), format_list(&term.args[1..])),
        TermKind::Digest(hash) if source_text.is_empty() => format!("content {:08x}", *hash as u32),
        _ if term.args.is_empty() => source_text,
        _ => format!("{source_text} with {}", format_list(&term.args)),
    })
}

/// Returns excerpts of the source texts of two terms that start shortly before their first different word, or `None`
/// if there is no such word.
fn format_differing_excerpts((before, after): (&Term, &Term)) -> Option<[String; 2]> {
    let [old, new] = [before, after].map(|it| Vec::from_iter(it.range.text().split_whitespace()));
    let common_count = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let start_index = common_count.saturating_sub(CONTEXT_WORDS);
    (old != new).then(|| [old, new].map(|words| format_excerpt(&format!("...{}", words[start_index..].join(" ")))))
}

/// Returns the change that shows the differing lines of `texts`, which start at the source ranges of `terms`.
fn diff_lines(kind: ChangeKind, terms: [&Term; 2], texts: [String; 2]) -> Change {
    let to_snapshot = |it: &Term, text| StoredSnapshot {
        path: it.range.source.path.clone(),
        line: it.range.get_line(),
        text: Some(text),
        digest: it.hash,
    };
    let [old, new] = texts;
    let change = snapshots::diff_snapshots(&to_snapshot(terms[0], old), Some(&to_snapshot(terms[1], new)));
    let [before, after] = [&change.before, &change.after].map(|it| it.as_deref().map(dedent));
    if before == after { Change { kind, ..change } } else { Change { kind, before, after, ..change } }
}

/// Returns the change for `terms` whose excerpts would hide their difference: multi-line strings, and long code.
fn format_long_difference(kind: ChangeKind, terms: [&Term; 2]) -> Option<Change> {
    if let [Some(old), Some(new)] = terms.map(|it| it.as_string().filter(|text| text.trim().contains('\n'))) {
        return Some(diff_lines(kind, terms, [old.to_string(), new.to_string()]));
    }
    if !terms.iter().any(|it| is_truncated(it)) || terms.iter().any(|it| describe_operation(&it.kind).is_some()) {
        return None;
    }
    let texts = terms.map(|it| Vec::from_iter(it.range.text().lines().map(str::trim)).join("\n"));
    if texts[0] != texts[1] && texts.iter().all(|text| text.contains('\n')) {
        return Some(diff_lines(kind, terms, texts));
    }
    let [old, new] = texts.each_ref().map(|text| join_lines(text));
    (old != new && old.len().max(new.len()) <= MAX_COMPARED_BYTES && !old.is_empty() && !new.is_empty())
        .then(|| create_change(kind, &terms[1].range, Side::Head, Some(old), Some(new)))
}

pub fn format_difference(Difference { kind, before, after }: &Difference) -> Option<Change> {
    let (term, side) = after.as_ref().map(|it| (it, Side::Head)).or(before.as_ref().map(|it| (it, Side::Base)))?;
    if let Some(change) = before.as_ref().zip(after.as_ref()).and_then(|it| format_long_difference(*kind, it.into())) {
        return Some(change);
    }
    if *kind == ChangeKind::Disabled && before.is_none() && describe_operation(&term.kind).is_none() {
        let after = format!("{} (now decides whether the check runs)", format_source_text(term));
        return Some(mark_described(create_change(*kind, &term.range, side, None, Some(after))));
    }
    // An omitted argument of an assertion is a null with the source range of the whole assertion, so it is not shown.
    let is_explicit = |term: &&Term| term.as_literal() != Some(&Literal::Null) || !term.range.text().contains('(');
    let [mut old, mut new] = [before, after].map(|it| it.as_ref().filter(is_explicit).map(format_source_text));
    if old == new
        && term.match_operator(Intrinsic::BudgetExceeded).is_none()
        && before.as_ref().map(|it| it.hash) != after.as_ref().map(|it| it.hash)
    {
        let values = [before, after].map(|it| it.as_ref().map(format_value));
        let literals = [before, after].map(|it| Some(it.as_ref()?.as_literal()?.to_string()));
        [old, new] = match values[0] == values[1] {
            // The excerpts end before the difference. Reports shorten the whole values around it.
            true if literals[0] != literals[1] && literals.iter().all(Option::is_some) => literals,
            true if let Some(excerpts) = before.as_ref().zip(after.as_ref()).and_then(format_differing_excerpts) => {
                excerpts.map(Some)
            }
            true => [old, new.map(|text| format!("{text} (what it stands for has changed)"))],
            false => values,
        };
    }
    let change = create_change(*kind, &term.range, side, old, new);
    let is_described = before.iter().chain(after).any(|it| describe_operation(&it.kind).is_some());
    Some(if is_described { mark_described(change) } else { change })
}

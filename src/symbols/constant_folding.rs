//! Folds the operations on literals whose result is the same in every language.

use crate::syntax::{Literal, Operator};
use crate::trace::Intrinsic;
use crate::trace::term::{Term, TermKind};

/// Larger integers are not exact in a language whose numbers are floats.
const MAX_EXACT_INTEGER: i128 = 1 << 53;
const MAX_STRING_BYTES: usize = 1 << 16;

/// Returns the segments that `term` joins if it is a call of a standard library's `path.join`.
pub fn match_path_join(term: &Term) -> Option<&[Term]> {
    let name = term.get_callee()?.as_qualified_name()?;
    (name.get_last_segment() == "join" && name.get_owner_segment() == Some("path")).then(|| &term.args[1..])
}

/// Returns the canonical form of `term`, whose operands must already be folded.
pub fn fold_operation(term: Term) -> Term {
    let range = term.range.clone();
    let folded = match (&term.kind, &term.args[..]) {
        (TermKind::Operator(Operator::Negate), [operand]) => match operand.as_literal() {
            Some(Literal::Int(value)) => value.checked_neg().map(|it| Term::new_int(it, range)),
            Some(Literal::Float(value)) => Some(Term::new_literal(Literal::Float(-value), range)),
            _ => None,
        },
        (TermKind::Operator(operator), [a, b]) if let Some((a, b)) = a.as_int().zip(b.as_int()) => {
            let result = match operator {
                Operator::Add => a.checked_add(b),
                Operator::Subtract => a.checked_sub(b),
                Operator::Multiply => a.checked_mul(b),
                _ => None,
            };
            result.filter(|it| (-MAX_EXACT_INTEGER..MAX_EXACT_INTEGER).contains(it)).map(|it| Term::new_int(it, range))
        }
        (TermKind::Operator(Operator::Add), [a, b]) if a.as_string().and(b.as_string()).is_some() => {
            concatenate_parts(&term)
        }
        (TermKind::Intrinsic(Intrinsic::Concatenation), _) => concatenate_parts(&term),
        (TermKind::Intrinsic(Intrinsic::Index), [record, key]) if record.kind == TermKind::Record => {
            record.args.iter().find(|pair| pair.args[0].hash == key.hash).map(|pair| pair.args[1].clone())
        }
        _ => match_path_join(&term).map(|parts| join_path_segments(&term, parts)),
    };
    folded.unwrap_or(term)
}

/// Merges the adjacent literals among the operands of `term`.
fn concatenate_parts(term: &Term) -> Option<Term> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    let create_string = |text: &mut String| Term::new_string(std::mem::take(text), term.range.clone());
    for part in &term.args {
        match part.as_literal() {
            _ if text.len() > MAX_STRING_BYTES => return None,
            Some(Literal::String(string)) => text.push_str(string),
            Some(Literal::Int(value)) if value.unsigned_abs() < MAX_EXACT_INTEGER.unsigned_abs() => {
                text.push_str(&value.to_string())
            }
            _ => {
                parts.extend((!text.is_empty()).then(|| create_string(&mut text)));
                parts.push(part.clone());
            }
        }
    }
    if parts.is_empty() {
        return Some(create_string(&mut text));
    }
    parts.extend((!text.is_empty()).then(|| create_string(&mut text)));
    Some(Term::new_op(Intrinsic::Concatenation, parts, term.range.clone()))
}

/// Returns the `call` that joins `parts` with one argument for each path segment, or as a string if all are literals.
fn join_path_segments(call: &Term, parts: &[Term]) -> Term {
    let parts = parts.iter().flat_map(|part| match_path_join(part).unwrap_or(std::slice::from_ref(part)));
    let segments = Vec::from_iter(parts.flat_map(|part| match part.as_string() {
        Some(text) => text.split('/').map(|it| Term::new_string(it, part.range.clone())).collect(),
        None => vec![part.clone()],
    }));
    // Libraries differ in how they treat empty and dot segments, other than the empty one that starts an absolute path.
    let is_plain = |index: usize, name: &str| !matches!(name, "." | "..") && (index == 0 || !name.is_empty());
    let names =
        segments.iter().enumerate().map(|(index, it)| it.as_string().filter(|name| is_plain(index, name)).cloned());
    match names.collect::<Option<Vec<_>>>() {
        Some(names) => Term::new_string(names.join("/"), call.range.clone()),
        None => Term::new(TermKind::Call, [&call.args[..1], &segments].concat(), call.range.clone()),
    }
}

//! Normalizes strings built with a template, `+`, `%` or `format` to one representation.

use super::{Args, Interpreter, Object, Value, lookup_by_name};
use crate::syntax::{Literal, Name, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{CallEffects, Intrinsic};

/// A longer string stays split into segments, so that repeated doubling does not grow it exponentially.
const MAX_CONCATENATED_BYTES: usize = 1 << 16;
const MAX_STRING_SEGMENTS: usize = 256;

/// A string method that is folded when its receiver is a literal.
#[derive(Clone, Copy)]
pub enum StringOperation {
    /// Takes no argument, as `lower()`.
    Map(fn(&str) -> String),
    /// Tests the receiver against one string, as `startswith(prefix)`.
    Predicate(fn(&str, &str) -> bool),
    Split,
    /// Like `Split`, but splits at whitespace if it has no argument.
    SplitOrSplitWords,
    Lines,
    Replace,
    Join,
    Format,
}

/// Unwraps an explicit string conversion in `term`, because interpolation converts its operand anyway.
fn strip_string_conversion(term: Term) -> Term {
    match term.match_effect(CallEffects::CONVERTS_TO_STRING) {
        Some([inner]) => inner.clone(),
        _ => term,
    }
}

/// The characters that end a line in only some languages.
const RARE_LINE_BREAKS: [char; 9] = ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// Returns `true` if `replacement` has a pattern such as `$&`, which only some languages substitute.
fn has_substitution_pattern(replacement: &str) -> bool {
    ["$$", "$&", "$`", "$'"].iter().any(|pattern| replacement.contains(pattern))
}

impl Interpreter<'_> {
    pub fn concatenate_strings(&mut self, parts: &[Value], range: &SourceRange) -> Value {
        let terms: Vec<_> = parts.iter().map(|part| strip_string_conversion(self.reify_value(part))).collect();
        let mut segments: Vec<Term> = Vec::new();
        for term in &terms {
            let inner = term.match_operator(Intrinsic::Concatenation).filter(|inner| inner.len() < MAX_STRING_SEGMENTS);
            for segment in inner.unwrap_or(std::slice::from_ref(term)) {
                let segment = segment
                    .as_int()
                    .map_or_else(|| segment.clone(), |it| Term::new_string(it.to_string(), segment.range.clone()));
                match (segments.last().and_then(Term::as_string), segment.as_string()) {
                    (_, Some(string)) if string.is_empty() => {}
                    (Some(start), Some(end)) if start.len() + end.len() <= MAX_CONCATENATED_BYTES => {
                        self.consume_fuel((start.len() + end.len()) / 64);
                        let joined = Term::new_string(format!("{start}{end}"), range.clone());
                        segments.pop();
                        segments.push(joined);
                    }
                    _ => segments.push(segment),
                }
            }
        }
        match &segments[..] {
            [] => Value::from_string("", range),
            [only] if only.as_string().is_some() => {
                only.clone().with_range(range.clone()).with_provenance(terms).into()
            }
            _ => Term::new_op(Intrinsic::Concatenation, segments, range.clone()).into(),
        }
    }

    pub fn join_strings(&mut self, items: &Value, separator: &Value, range: &SourceRange) -> Option<Value> {
        // Joining treats a null item differently from concatenation.
        let items = self.get_known_items(items).filter(|items| !items.iter().any(Value::is_nullish))?;
        let parts: Vec<_> = items.into_iter().flat_map(|item| [separator.clone(), item]).skip(1).collect();
        Some(self.concatenate_strings(&parts, range))
    }

    /// Evaluates `format % values`. Supports only `%s`, `%d` and `%r` without flags.
    pub(super) fn eval_percent_format(&mut self, format: &Term, values: &Value, range: &SourceRange) -> Option<Value> {
        let is_tuple =
            values.as_object().is_some_and(|id| matches!(self.heap.get(id), Object::List(SequenceKind::Tuple, _)));
        let mut values = if is_tuple { self.get_known_items(values)? } else { vec![values.clone()] }.into_iter();
        let mut segments = format.as_string()?.split('%');
        let mut parts = vec![Value::from_string(segments.next()?, &format.range)];
        for segment in segments {
            let mut value = values.next()?;
            // `%d` truncates any number but an integer.
            let conversion = match segment.as_bytes().first()? {
                b'r' => Some("!r"),
                b'd' if value.as_int().is_none() => Some("%d"),
                _ => None,
            };
            if let Some(conversion) = conversion {
                value = self.apply_operator(
                    Operator::Format,
                    &[value, Value::from_string(conversion, &format.range)],
                    range,
                );
            }
            parts.extend([value, Value::from_string(segment.strip_prefix(['s', 'd', 'r'])?, &format.range)]);
        }
        values.next().is_none().then(|| self.concatenate_strings(&parts, range))
    }

    fn eval_format_method(&mut self, format: &Term, args: &Args, range: &SourceRange) -> Option<Value> {
        let mut segments = format.as_string().filter(|it| !it.contains("}}"))?.split('{');
        let mut parts = vec![Value::from_string(segments.next()?, &format.range)];
        let mut automatic_indexes = 0..;
        for segment in segments {
            let (field, rest) = segment.split_once('}')?;
            let (name, specifier) = field.split_at(field.find([':', '!']).unwrap_or(field.len()));
            let (name, path) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
            let index = if name.is_empty() { automatic_indexes.next()? } else { name.parse().unwrap_or(usize::MAX) };
            let mut value = args.get(index, name)?.clone();
            for accessor in path.split(['.', '[']).skip(1) {
                value = match accessor.strip_suffix(']') {
                    Some(key) => {
                        let key = key
                            .parse()
                            .map_or_else(|_| Value::from_string(key, range), |index| Value::from_int(index, range));
                        self.get_item(&value, &key, range)
                    }
                    None => self.get_member(&value, &accessor.into(), range),
                };
            }
            if !specifier.is_empty() {
                value = self.apply_operator(
                    Operator::Format,
                    &[value, Value::from_string(specifier, &format.range)],
                    range,
                );
            }
            parts.extend([value, Value::from_string(rest, &format.range)]);
        }
        Some(self.concatenate_strings(&parts, range))
    }

    pub(super) fn call_string_method(
        &mut self,
        receiver: &Value,
        name: &Name,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let (term, string) = (receiver.as_term()?, receiver.as_string()?);
        let operation = lookup_by_name(self.semantics.string_methods, name)?;
        self.consume_fuel(string.len() / 64);
        let get_string_argument =
            |index| args.get_positional(index).and_then(Value::as_string).filter(|it| !it.is_empty()).map(Name::as_str);
        let create_result =
            |literal| Some(Term::new_literal(literal, range.clone()).with_provenance(vec![term.clone()]).into());
        let segments: Vec<_> = match (operation, args.positional.len()) {
            _ if !args.named.is_empty() && !matches!(operation, StringOperation::Format) => return None,
            (StringOperation::Map(map), 0) => return create_result(Literal::String(map(string).into())),
            (StringOperation::Predicate(predicate), 1) => {
                return create_result(Literal::Bool(predicate(string, get_string_argument(0)?)));
            }
            (StringOperation::Replace, 2) if has_substitution_pattern(args.get_positional(1)?.as_string()?) => {
                return None;
            }
            (StringOperation::Replace, 2)
                if string.len() < MAX_CONCATENATED_BYTES / 64 && args.get_positional(1)?.as_string()?.len() < 64 =>
            {
                return create_result(Literal::String(
                    string.replace(get_string_argument(0)?, args.get_positional(1)?.as_string()?).into(),
                ));
            }
            (StringOperation::Join, 1) => return self.join_strings(args.get_positional(0)?, receiver, range),
            (StringOperation::Format, _) => return self.eval_format_method(term, args, range),
            (StringOperation::SplitOrSplitWords, 0) => string.split_whitespace().collect(),
            (StringOperation::Split | StringOperation::SplitOrSplitWords, 1) => {
                string.split(get_string_argument(0)?).collect()
            }
            (StringOperation::Lines, 0) if !string.lines().any(|line| line.contains(RARE_LINE_BREAKS)) => {
                string.lines().collect()
            }
            _ => return None,
        };
        // A substring of a file's contents gets its own source range in that file.
        let is_verbatim = term.range.text() == string;
        let create_segment = |segment: &str| {
            let start = term.range.start + (segment.as_ptr().addr() - string.as_ptr().addr()) as u32;
            let segment_range =
                SourceRange { source: term.range.source.clone(), start, end: start + segment.len() as u32 };
            Value::from_string(segment, if is_verbatim { &segment_range } else { &term.range })
        };
        Some(self.create_list(SequenceKind::List, segments.into_iter().map(create_segment).collect(), range))
    }
}

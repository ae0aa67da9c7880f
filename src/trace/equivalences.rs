//! Tables of the forms in which a language and its libraries express the same computation.
//!
//! Each line of a table lists equivalent forms, separated by `<=>`. The forms after a `=>` may replace those before it,
//! but not the reverse. A line that starts with `//` is a comment. A form is a pattern of terms:
//!
//! | Syntax | Matches |
//! |---|---|
//! | `$name` | Any term, and equal terms if it is repeated. `$int` and `$string` match only such a literal. |
//! | `$name..` | The remaining arguments |
//! | `1`, `"a"`, `null`, `std#mem.drop` | That literal or qualified name |
//! | `name(a)`, `` `two words`(a) `` | A call of that qualified name, or the operation or keyword argument with that spelling |
//! | `a.name`, `a.name(b)`, `a[b]` | A member, a method call, an item |
//! | `a.$name`, `_.$name` | Any member of `a`, and any qualified name. The variable is the last name. |
//! | `a == b`, `a < b`, `a - b` | That operator. Parentheses determine the precedence. |
//! | `\|it\| a` | A callback without steps, whose parameter is `it` |
//! | `!a` | At the start of a form: the negation of the condition `a` |
//! | `a{b,c}` | Two forms, `ab` and `ac` |
//!
//! Any two forms of a line are equivalent. Two that are each equivalent only to a third need a line each.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Intrinsic;
use super::term::{Term, TermKind, is_symmetric};
use crate::syntax::{Literal, Name, Operator};

const INFIX_OPERATORS: [&str; 9] = [" == ", " === ", " <= ", " < ", " + ", " - ", " % ", " && ", " || "];

#[derive(Debug)]
enum Pattern {
    Variable(Name),
    Rest(Name),
    Atom(Name),
    /// The name may be a variable.
    Member(Box<Pattern>, Name),
    /// The callee and the arguments.
    Call(Vec<Pattern>),
    Callback(Box<Pattern>),
}

#[derive(Debug)]
pub struct Form {
    pattern: Pattern,
    is_negated: bool,
    /// The number of `=>` before it in its row.
    pub strictness: usize,
    /// The names of the methods and members that it reads.
    pub member_names: Vec<Name>,
}

/// The parts of a term that matches a form.
#[derive(Clone, Default)]
pub struct FormMatch {
    pub variables: Vec<(Name, Vec<Term>)>,
    /// The latest call or read that the form itself matches.
    pub last_timed_term: Option<Term>,
    /// Whether the term is the negation of the form.
    pub is_negated: bool,
    /// The callback whose parameter `it` is.
    callback: Option<Term>,
}

/// Each row has equivalent forms.
#[derive(Debug)]
pub struct EquivalenceTable {
    text: &'static str,
    /// The rows that have a form with each key.
    rows_by_key: OnceLock<FxHashMap<Name, Vec<Arc<[Form]>>>>,
}

impl EquivalenceTable {
    pub const fn new(text: &'static str) -> Self {
        Self { text, rows_by_key: OnceLock::new() }
    }

    fn iter_lines(&self) -> impl Iterator<Item = &'static str> {
        self.text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"))
    }

    /// Returns the lines that are not valid.
    #[cfg(test)]
    pub fn list_invalid_lines(&self) -> Vec<&'static str> {
        self.iter_lines().filter(|line| parse_row(line).is_none_or(|forms| forms.len() < 2)).collect()
    }

    /// Iterates over the rows in which a form may match `term`.
    pub fn iter_rows(&self, term: &Term) -> impl Iterator<Item = &[Form]> {
        let rows_by_key = self.rows_by_key.get_or_init(|| {
            let mut rows_by_key = FxHashMap::<Name, Vec<_>>::default();
            for row in self.iter_lines().filter_map(parse_row).map(Arc::<[Form]>::from) {
                let keys = BTreeSet::from_iter(row.iter().map(|form| form.pattern.get_key()));
                keys.into_iter().for_each(|key| rows_by_key.entry(key.into()).or_default().push(row.clone()));
            }
            rows_by_key
        });
        let key = get_key(strip_negations(term).0);
        key.and_then(|key| rows_by_key.get(key)).into_iter().flatten().map(|row| &row[..])
    }
}

fn get_key(term: &Term) -> Option<&str> {
    let head = term.get_callee().unwrap_or(term);
    head.as_qualified_name().map(|name| name.as_str()).or(head.get_last_segment()).or(head.kind.get_spelling())
}

/// Returns `condition` without the negations and the comparisons with a boolean around it, and whether they negate it.
fn strip_negations(mut condition: &Term) -> (&Term, bool) {
    let mut is_negated = false;
    loop {
        let (inner, negates) = match (condition.as_operator(), &condition.args[..]) {
            (Some(operator @ (Operator::Not | Operator::Truthy)), [inner]) => (inner, *operator == Operator::Not),
            (Some(Operator::Equal), [inner, expected]) if let Some(Literal::Bool(value)) = expected.as_literal() => {
                (inner, !value)
            }
            _ => return (condition, is_negated),
        };
        (condition, is_negated) = (inner, is_negated != negates);
    }
}

impl Form {
    /// Returns `true` if it is only a variable, so that the other forms of its row wrap a value.
    pub fn is_variable(&self) -> bool {
        matches!(self.pattern, Pattern::Variable(_))
    }

    pub fn match_term(&self, term: &Term) -> Option<FormMatch> {
        let (term, is_negated) = if self.is_variable() { (term, false) } else { strip_negations(term) };
        let mut found = FormMatch { is_negated: is_negated != self.is_negated, ..FormMatch::default() };
        found.match_pattern(&self.pattern, term).then_some(found)
    }
}

impl FormMatch {
    fn bind_variable(&mut self, name: &Name, terms: &[Term]) -> bool {
        let is_same = |(a, b): (&Term, &Term)| a.hash == b.hash && a.identity_hash == b.identity_hash;
        if let Some((_, bound)) = self.variables.iter().find(|(other, _)| other == name) {
            return bound.iter().zip(terms).all(is_same);
        }
        self.variables.push((name.clone(), terms.to_vec()));
        match name.as_str() {
            "$int" => terms[0].as_int().is_some(),
            "$string" => terms[0].as_string().is_some(),
            _ => true,
        }
    }

    fn match_name(&mut self, pattern: &Name, term: &Term) -> bool {
        term.get_last_segment().is_some_and(|name| match pattern.starts_with('$') {
            true => self.bind_variable(pattern, &[Term::new_string(name, term.range.clone())]),
            false => pattern == name,
        })
    }

    fn match_list(&mut self, patterns: &[Pattern], terms: &[Term]) -> bool {
        match (patterns, terms) {
            ([Pattern::Rest(name)], _) => self.bind_variable(name, terms),
            ([pattern, patterns @ ..], [term, terms @ ..]) => {
                self.match_pattern(pattern, term) && self.match_list(patterns, terms)
            }
            _ => patterns.is_empty() && terms.is_empty(),
        }
    }

    fn match_pattern(&mut self, pattern: &Pattern, term: &Term) -> bool {
        if let Pattern::Variable(name) = pattern {
            return self.bind_variable(name, std::slice::from_ref(term));
        }
        // An object that a variable holds may be used between its creation and the call that receives it.
        if let Some(outer) = &self.last_timed_term
            && outer.has_identity
            && term.has_identity
            && term.get_callee().is_some_and(|callee| callee.contains_objects)
            && !outer.range.contains(&term.range)
        {
            return false;
        }
        if term.time > self.last_timed_term.as_ref().map_or(0, |it| it.time) {
            self.last_timed_term = Some(term.clone());
        }
        match (pattern, &term.kind) {
            (Pattern::Atom(text), TermKind::Literal(literal)) => literal.to_string() == *text,
            (Pattern::Atom(text), TermKind::Ref(name)) => name.as_str() == text,
            (Pattern::Atom(text), TermKind::Intrinsic(Intrinsic::Parameter)) => {
                let is_own = |it: &Term| it.range.contains(&term.range) && term.range.contains(&it.range);
                text == "it" && term.args[0].as_int() == Some(0) && self.callback.as_ref().is_some_and(is_own)
            }
            (Pattern::Member(owner, name), TermKind::Ref(_)) => {
                matches!(&**owner, Pattern::Atom(text) if text == "_") && self.match_name(name, term)
            }
            (Pattern::Member(owner, name), TermKind::Member(_)) => {
                self.match_name(name, term) && self.match_pattern(owner, &term.args[0])
            }
            (Pattern::Callback(result), TermKind::Intrinsic(Intrinsic::Lambda)) => {
                self.callback = Some(term.clone());
                self.match_list(std::slice::from_ref(result), &term.args)
            }
            (Pattern::Call(parts), TermKind::Call) => self.match_list(parts, &term.args),
            (Pattern::Call(parts), kind) if let [Pattern::Atom(name), operands @ ..] = &parts[..] => {
                let spelling = match kind {
                    TermKind::Keyword(keyword) => Some(keyword.as_str()),
                    TermKind::List(_) => Some("list"),
                    TermKind::Record => Some("record"),
                    _ => kind.get_spelling(),
                };
                if spelling != Some(name) {
                    return false;
                }
                let initial = is_symmetric(kind).then(|| self.clone());
                self.match_list(operands, &term.args)
                    || initial.is_some_and(|initial| {
                        *self = initial;
                        self.match_list(operands, &Vec::from_iter(term.args.iter().rev().cloned()))
                    })
            }
            _ => false,
        }
    }
}

impl Pattern {
    /// Returns what `get_key` returns for the terms that it matches.
    fn get_key(&self) -> &str {
        match self {
            Self::Variable(name) | Self::Rest(name) | Self::Atom(name) | Self::Member(_, name) => name,
            Self::Call(parts) => parts[0].get_key(),
            Self::Callback(_) => Intrinsic::Lambda.into(),
        }
    }
}

fn parse_row(line: &str) -> Option<Vec<Form>> {
    let (mut pending, mut forms) = (Vec::new(), Vec::new());
    for (strictness, group) in line.split(" => ").enumerate() {
        pending.extend(group.split(" <=> ").map(|text| (strictness, text.to_owned())));
    }
    while let Some((strictness, text)) = pending.pop() {
        if let Some((prefix, rest)) = text.split_once('{') {
            let (choices, suffix) = rest.split_once('}')?;
            pending.extend(choices.split(',').map(|choice| (strictness, [prefix, choice, suffix].concat())));
            continue;
        }
        let mut parser = Parser { rest: &text, member_names: Vec::new() };
        let is_negated = parser.consume_token("!");
        let pattern = parser.parse_expression().filter(|_| parser.rest.is_empty())?;
        forms.push(Form { pattern, is_negated, strictness, member_names: parser.member_names });
    }
    Some(forms)
}

struct Parser<'a> {
    rest: &'a str,
    member_names: Vec<Name>,
}

impl Parser<'_> {
    fn consume_token(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Parses a name that may contain the characters in `punctuation`, or a quoted text.
    fn parse_name(&mut self, punctuation: &str) -> Option<Name> {
        let length = match self.rest.chars().next()? {
            quote @ ('"' | '`') => self.rest[1..].find(quote)? + 2,
            _ => {
                let is_end = |it: char| !it.is_alphanumeric() && !"$_".contains(it) && !punctuation.contains(it);
                self.rest.find(is_end).unwrap_or(self.rest.len())
            }
        };
        let name;
        (name, self.rest) = self.rest.split_at(length);
        (length > 0).then(|| name.trim_matches('`').into())
    }

    fn parse_expression(&mut self) -> Option<Pattern> {
        if self.consume_token("|it| ") {
            return Some(Pattern::Callback(Box::new(self.parse_expression()?)));
        }
        let left = self.parse_operand()?;
        Some(match INFIX_OPERATORS.into_iter().find(|operator| self.consume_token(operator)) {
            Some(operator) => Pattern::Call(vec![Pattern::Atom(operator.trim().into()), left, self.parse_operand()?]),
            None => left,
        })
    }

    fn parse_operand(&mut self) -> Option<Pattern> {
        let mut pattern = if self.consume_token("(") {
            self.parse_expression().filter(|_| self.consume_token(")"))?
        } else if self.rest.starts_with('$') {
            let name = self.parse_name("")?;
            if self.consume_token("..") { Pattern::Rest(name) } else { Pattern::Variable(name) }
        } else {
            let is_bare = self.rest.starts_with("_.") || self.rest.starts_with("it.");
            Pattern::Atom(self.parse_name(if is_bare { "" } else { ".#/-" })?)
        };
        loop {
            pattern = if self.consume_token(".") {
                let name = self.parse_name("")?;
                self.member_names.push(name.clone());
                Pattern::Member(Box::new(pattern), name)
            } else if self.consume_token("[") {
                let key = self.parse_expression().filter(|_| self.consume_token("]"))?;
                Pattern::Call(vec![Pattern::Atom(<&str>::from(Intrinsic::Index).into()), pattern, key])
            } else if self.consume_token("(") {
                let mut parts = vec![pattern];
                while !self.consume_token(")") {
                    parts.push(self.parse_expression()?);
                    self.consume_token(", ");
                }
                Pattern::Call(parts)
            } else {
                return Some(pattern);
            };
        }
    }
}

//! Folds operators on constant operands and normalizes comparisons to a canonical form.

use rustc_hash::FxHashSet;

use super::semantics::{
    CollectionMembers, EmptyCollectionTruthiness, EqualityCoercion, IntegerDivision, NumberTypes, SequenceOperators,
};
use super::{CoreKind, Interpreter, Object, Semantics, Value};
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, Intrinsic, QualifiedName, is_capitalized};

const MAX_REPETITION_LENGTH: usize = 4096;
/// Functions that are named like classes and may return a falsy primitive.
const PRIMITIVE_CONVERSIONS: [&str; 4] = ["Number", "String", "Boolean", "BigInt"];
/// The upper bound of the integers that a 64-bit float represents exactly (2^53).
const MAX_EXACT_INTEGER: f64 = 9_007_199_254_740_992.0;

/// Returns the canonical term for `op` applied to `operands`, so that reflected comparisons and equivalent
/// operators produce the same term.
pub fn create_condition(op: Operator, mut operands: Vec<Term>, range: &SourceRange) -> Term {
    if let [test, expected] = &operands[..]
        && (op.is_value_equality() || matches!(op, Operator::StrictEqual | Operator::Identical))
        && let (Some(Literal::Bool(is_true)), true) = (expected.as_literal(), is_boolean(test))
    {
        return if *is_true { test.clone() } else { test.negate().with_range(range.clone()) };
    }
    let op = match (&op, &operands[..]) {
        (Operator::Not, [inner]) if inner.match_operator(Operator::Not).is_none() => {
            return inner.negate().with_range(range.clone());
        }
        (Operator::Not, [inner]) => return Term::new_op(Operator::Truthy, vec![inner.negate()], range.clone()),
        (Operator::Greater | Operator::GreaterOrEqual, _) => {
            operands.reverse();
            if op == Operator::Greater { Operator::Less } else { Operator::LessOrEqual }
        }
        (
            Operator::StrictEqual | Operator::RecursiveEqual | Operator::StrictRecursiveEqual | Operator::DeepEqual,
            _,
        ) if operands.iter().any(is_primitive) => Operator::Equal,
        (Operator::Identical, _)
            if operands.iter().any(|it| it.is_nullish() || it.has_effect(CallEffects::RETURNS_CLASS)) =>
        {
            Operator::Equal
        }
        (Operator::CoercingDeepEqual, _) if operands.iter().any(is_primitive) => Operator::CoercingEqual,
        (Operator::In, [_, list]) if matches!(list.kind, TermKind::List(_)) => {
            operands[1] = Term::new(TermKind::List(SequenceKind::Set), list.args.clone(), list.range.clone());
            op
        }
        _ => op,
    };
    Term::new_op(op, operands, range.clone())
}

fn is_boolean(term: &Term) -> bool {
    match &term.kind {
        TermKind::Operator(op) => matches!(
            op,
            Operator::Equal
                | Operator::StrictEqual
                | Operator::Identical
                | Operator::CoercingEqual
                | Operator::Less
                | Operator::LessOrEqual
                | Operator::In
                | Operator::Not
                | Operator::Truthy
                | Operator::InstanceOf
                | Operator::Includes
                | Operator::Matches
        ),
        TermKind::Intrinsic(intrinsic) => *intrinsic == Intrinsic::ForAll,
        TermKind::Member(name) => ["called", "calledOnce", "calledTwice", "calledThrice"].contains(&name.as_str()),
        _ => false,
    }
}

/// Returns `true` if `term` is assumed to be a primitive, for which identity and deep equality are the same.
fn is_primitive(term: &Term) -> bool {
    match &term.kind {
        TermKind::Literal(literal) => !matches!(literal, Literal::Other("regex", _)),
        TermKind::Operator(op) => matches!(
            op,
            Operator::Add
                | Operator::Subtract
                | Operator::Multiply
                | Operator::Divide
                | Operator::Negate
                | Operator::Not
                | Operator::TypeOf
                | Operator::Equal
                | Operator::StrictEqual
        ),
        TermKind::Intrinsic(intrinsic) => *intrinsic == Intrinsic::Concatenation,
        TermKind::Member(name) => name == "length",
        TermKind::Ref(name) => name == "NaN" || name == "Infinity" || is_enum_member(name),
        _ => false,
    }
}

fn is_enum_member(name: &QualifiedName) -> bool {
    let mut parts = name.iter_segments().rev();
    parts.next().is_some_and(|it| it.starts_with(char::is_uppercase)) && parts.next().is_some_and(is_capitalized)
}

/// Returns `true` if `term` is a class, an enum member or a new instance, which is neither nullish nor falsy.
fn is_known_truthy_object(term: &Term) -> bool {
    match &term.kind {
        TermKind::Ref(path) => is_enum_member(path) || term.get_last_segment().is_some_and(is_capitalized),
        TermKind::Call if PRIMITIVE_CONVERSIONS.iter().any(|name| term.match_call(name).is_some()) => false,
        TermKind::Call => {
            term.args[0].get_last_segment().is_some_and(is_capitalized) || term.args[0].is_op(Intrinsic::Class)
        }
        TermKind::Intrinsic(intrinsic) => {
            matches!(intrinsic, Intrinsic::Lambda | Intrinsic::Class | Intrinsic::Instance | Intrinsic::ModuleMock)
        }
        _ => false,
    }
}

/// Returns `true` if `term` is an external name such as `Settings.STRICT` that is written within `condition_range`.
/// A condition that has no other input tests a setting, although the name looks like an enum member.
fn is_inline_setting(term: &Term, condition_range: &SourceRange) -> bool {
    term.as_qualified_name().is_some() && condition_range.contains(&term.range) && term.range.text().contains('.')
}

fn is_list_literal(term: &Term) -> bool {
    term.kind == TermKind::List(SequenceKind::List) && !term.has_identity
}

/// Returns the term that spreads all items of the symbolic sequence `items`.
pub(super) fn create_spread(items: &Term) -> Term {
    let inner = items.match_call("list").and_then(<[Term]>::first).unwrap_or(items);
    Term::new_op(Intrinsic::Spread, vec![inner.clone()], items.range.clone())
}

/// Returns `None` if the result depends on a conversion between the types of `a` and `b`, or on their identity.
fn fold_literal_equality(a: &Literal, b: &Literal, operator: &Operator) -> Option<bool> {
    use Literal::{Bool, Float, Int, Null, Other, String, Undefined};
    match (a, b) {
        (Other("regex", _), Other(..)) => None,
        (Other(left, _), Other(right, _)) => (left == right).then(|| a == b),
        (Int(integer), Float(float)) | (Float(float), Int(integer)) => {
            (*operator != Operator::Identical && float.abs() < MAX_EXACT_INTEGER).then_some(*integer as f64 == *float)
        }
        _ if std::mem::discriminant(a) == std::mem::discriminant(b) => Some(a == b),
        (Null | Undefined, _) | (_, Null | Undefined) => Some(false),
        _ if *operator == Operator::CoercingEqual => None,
        (String(_), _) | (_, String(_)) => Some(false),
        (Bool(_), _) | (_, Bool(_)) if *operator == Operator::Identical => Some(false),
        _ => None,
    }
}

fn fold_equality(a: &Term, b: &Term, operator: &Operator) -> Option<bool> {
    let is_non_null = |term: &Term| {
        is_known_truthy_object(term)
            || matches!(term.kind, TermKind::List(_) | TermKind::Record)
            || term.is_op(Intrinsic::Concatenation)
    };
    let get_enum_name = |term: &'_ Term| {
        term.as_qualified_name().filter(|it| is_enum_member(it)).and_then(|it| Some(it.split_owner()?.0.to_owned()))
    };
    let is_class = |term: &Term| {
        term.as_qualified_name().is_some_and(|path| !is_enum_member(path))
            && term.get_last_segment().is_some_and(is_capitalized)
    };
    match (a.as_literal(), b.as_literal()) {
        _ if *operator == Operator::CoercingEqual && a.is_nullish() && b.is_nullish() => Some(true),
        (Some(left), Some(right)) => fold_literal_equality(left, right, operator),
        _ if (a.is_nullish() && is_non_null(b)) || (b.is_nullish() && is_non_null(a)) => Some(false),
        _ if get_enum_name(a).is_some() && get_enum_name(a) == get_enum_name(b) => Some(a.hash == b.hash),
        _ if is_class(a) && is_class(b) => Some(a.get_last_segment() == b.get_last_segment()),
        _ => None,
    }
}

/// Removes the row count from an `assertion` on the minimum size of a table in test code, such as `len(CASES) > 3` or
/// `assert CASES`, because it stays true when rows are added. Returns `None` for any other assertion.
pub(super) fn generalize_size_assertion(assertion: &Term) -> Option<Term> {
    let get_size_term = |term: &Term| term.provenance.first().filter(|it| it.is_op(Intrinsic::TableSize)).cloned();
    let is_lower_bound = assertion
        .match_operator(Operator::Less)
        .or(assertion.match_operator(Operator::LessOrEqual))
        .is_some_and(|it| get_size_term(&it[1]).is_some());
    let is_nonempty_list = matches!(assertion.kind, TermKind::List(_))
        && !assertion.contains_objects
        && assertion.args.iter().any(|it| !it.is_spread());
    match is_lower_bound && fold_condition(assertion)? {
        true => Some(Term::new(
            assertion.kind.clone(),
            vec![assertion.args[0].clone(), get_size_term(&assertion.args[1])?],
            assertion.range.clone(),
        )),
        false => is_nonempty_list.then(|| Term::new_op(Intrinsic::TableSize, Vec::new(), assertion.range.clone())),
    }
}

/// Returns the truth value of the condition `term`, or `None` if it depends on production code.
fn fold_condition(term: &Term) -> Option<bool> {
    match (&term.kind, &term.args[..]) {
        (TermKind::Ref(name), _) if name == "NaN" => None,
        (TermKind::Literal(literal), _) => Some(match literal {
            Literal::Null | Literal::Undefined => false,
            Literal::Bool(value) => *value,
            Literal::Int(value) => *value != 0,
            Literal::Float(value) => *value != 0.0,
            Literal::String(string) | Literal::Other("bytes", string) => !string.is_empty(),
            Literal::Other("regex" | "ellipsis", _) => true,
            Literal::Other(..) => return None,
        }),
        (TermKind::Operator(op @ (Operator::Not | Operator::Truthy)), [inner]) => {
            fold_condition(inner).map(|is_true| is_true == (*op == Operator::Truthy))
        }
        (TermKind::Call, [_, operand, ..]) if term.match_call("Boolean").is_some() => match operand.kind {
            TermKind::List(_) | TermKind::Record => Some(true),
            _ => fold_condition(operand),
        },
        (TermKind::Operator(_), operands @ [_, _])
            if operands.iter().any(|it| is_inline_setting(it, &term.range))
                && operands.iter().all(|it| term.range.contains(&it.range))
                && operands.iter().all(|it| it.is_nullish() || is_inline_setting(it, &term.range)) =>
        {
            None
        }
        (TermKind::Operator(op), [a, b]) => match op {
            Operator::Equal | Operator::Identical | Operator::StrictEqual | Operator::CoercingEqual => {
                fold_equality(a, b, op)
            }
            Operator::Less => Some(a.as_number()? < b.as_number()?),
            Operator::LessOrEqual => Some(a.as_number()? <= b.as_number()?),
            Operator::In if b.as_string().is_some() => Some(b.as_string()?.contains(a.as_string()?.as_str())),
            Operator::In if matches!(b.kind, TermKind::List(_) | TermKind::Record) => {
                let mut keys =
                    b.args.iter().map(|item| item.match_operator(Intrinsic::Pair).map_or(item, |pair| &pair[0]));
                // An escaped record may have other keys, and so may one with unknown keyword arguments.
                let is_open = b.has_identity || keys.clone().any(|key| key.as_string().is_some_and(|it| it == "**"));
                keys.try_fold(false, |found, key| Some(found || fold_equality(a, key, &Operator::Equal)?))
                    .filter(|found| *found || !is_open)
            }
            _ => is_known_truthy_object(term).then_some(true),
        },
        _ => (is_known_truthy_object(term)
            && term.get_callee().is_none_or(|it| it.get_last_segment() != Some("Decimal")))
        .then_some(true),
    }
}

impl Interpreter<'_> {
    /// Returns the truthiness of `value` if it is constant, and otherwise its symbolic condition as `Err`.
    pub fn eval_truthiness(&mut self, value: &Value) -> Result<bool, Term> {
        let constant = match value {
            Value::Term(term)
                if term.args.iter().chain([term]).any(|it| self.optional_import_hashes.contains(&it.hash)) =>
            {
                None
            }
            Value::Term(term) if self.is_pending_promise(term) => Some(true),
            Value::Term(term) => fold_condition(term),
            Value::Object(id) => match self.heap.get(*id) {
                Object::Symbolic(_)
                    if self.semantics.empty_collection_truthiness == EmptyCollectionTruthiness::Falsy =>
                {
                    None
                }
                Object::List(..) | Object::Record(_)
                    if self.semantics.empty_collection_truthiness == EmptyCollectionTruthiness::Falsy =>
                {
                    self.get_known_items(value).map(|it| !it.is_empty())
                }
                _ => Some(true),
            },
            Value::Framework(framework_value) => (framework_value.kind != CoreKind::Conditional).then_some(true),
            _ => Some(true),
        };
        constant.ok_or_else(|| self.reify_value(value))
    }

    /// Like `eval_truthiness`, for the operand at `range` of a logical or conditional expression.
    pub(super) fn eval_operand_truthiness(&mut self, value: &Value, range: &SourceRange) -> Result<bool, Term> {
        let is_setting = |term: &&Term| match term.match_operator(Operator::Not) {
            Some([inner]) => is_inline_setting(inner, range),
            _ => is_inline_setting(term, range),
        };
        match value.as_term().filter(is_setting) {
            Some(term) => Err(term.clone()),
            None => self.eval_truthiness(value),
        }
    }

    /// Applies `op` to `operands`: folds it if they are constant, and otherwise builds its term.
    pub fn apply_operator(&mut self, op: Operator, operands: &[Value], range: &SourceRange) -> Value {
        if let Some(result) = self.apply_collection_operator(&op, operands, range) {
            return result;
        }
        let terms: Vec<_> = operands.iter().map(|operand| self.reify_value(operand)).collect();
        let is_string = |term: &Term| term.as_string().is_some() || term.is_op(Intrinsic::Concatenation);
        match (&op, &terms[..]) {
            (Operator::Add, [a, b]) if is_string(a) || is_string(b) => self.concatenate_strings(operands, range),
            (Operator::Add, [a, b])
                if self.semantics.sequence_operators == SequenceOperators::Supported
                    && (is_list_literal(a) != is_list_literal(b)) =>
            {
                let list_items =
                    |it: &Term| if is_list_literal(it) { it.args.clone() } else { vec![create_spread(it)] };
                Term::new(TermKind::List(SequenceKind::List), [list_items(a), list_items(b)].concat(), range.clone())
                    .into()
            }
            (Operator::Remainder, [format, _]) if format.as_string().is_some() => self
                .eval_percent_format(format, &operands[1], range)
                .unwrap_or_else(|| Term::new_op(op, terms, range.clone()).into()),
            (Operator::Equal, _) if self.semantics.equality_coercion == EqualityCoercion::Coercing => {
                create_condition(Operator::CoercingEqual, terms, range).into()
            }
            // As in JavaScript, `in` then tests the indexes of a list instead of its items.
            (Operator::In, [_, list])
                if self.semantics.collection_members == CollectionMembers::Entries
                    && matches!(list.kind, TermKind::List(_)) =>
            {
                Term::new_op(Operator::Custom("has-index".into()), terms, range.clone()).into()
            }
            (Operator::TypeOf, [inner]) => match (inner.as_literal(), &inner.kind) {
                (Some(Literal::String(_)), _) => Value::from_string("string", range),
                (Some(Literal::Int(_) | Literal::Float(_)), _) => Value::from_string("number", range),
                (Some(Literal::Undefined), _) => Value::from_string("undefined", range),
                (_, TermKind::List(_) | TermKind::Record) => Value::from_string("object", range),
                _ if operands[0].as_function().is_some() => Value::from_string("function", range),
                _ => Term::new_op(op, terms, range.clone()).into(),
            },
            _ => match fold_operator(&op, &terms, self.semantics) {
                Some(literal) => Term::new_literal(literal, range.clone())
                    .with_provenance(if terms.len() > 1 { terms } else { Vec::new() })
                    .into(),
                None => create_condition(op, terms, range).into(),
            },
        }
    }

    /// Applies `op` if it needs unreified `operands`, as for a collection or a path. Returns `None` otherwise.
    fn apply_collection_operator(&mut self, op: &Operator, operands: &[Value], range: &SourceRange) -> Option<Value> {
        let get_sequence_kind = |value: &Value| {
            if let Object::List(sequence_kind, _) = self.heap.get(value.as_object()?) {
                Some(*sequence_kind)
            } else {
                None
            }
        };
        match (op, operands) {
            (Operator::Sequence, [.., last]) => Some(last.clone()),
            (Operator::Uninterpreted, [value, extras @ ..]) => {
                self.record_annotation_values(extras);
                Some(value.clone())
            }
            (Operator::Implicit, [role, value]) => {
                self.record_implicit_value(role.as_string()?, value);
                Some(self.create_null(range))
            }
            (Operator::ErrorCause, [cause]) => {
                self.record_error_cause(cause, range);
                Some(self.create_null(range))
            }
            (Operator::Divide, [path, part]) if path.as_framework_value(CoreKind::Path).is_some() => {
                self.join_path(path, std::slice::from_ref(part), range)
            }
            (Operator::Keys, [record]) => {
                let keys = self.get_known_entries(record)?.into_iter().map(|(key, _)| key.into()).collect();
                Some(self.create_list(SequenceKind::List, keys, range))
            }
            (Operator::Not, [inner @ (Value::Object(_) | Value::Function(_))])
                if self.get_guard_depth() > 0 || !self.call_stack.is_empty() =>
            {
                let is_unescaped = inner.as_object().is_none_or(|id| self.heap.get_slot(id).escaped_term.is_none());
                let is_true = self.eval_truthiness(inner).ok().filter(|_| is_unescaped)?;
                Some(
                    Term::new_literal(Literal::Bool(!is_true), range.clone())
                        .with_provenance(vec![self.reify_value(inner)])
                        .into(),
                )
            }
            (Operator::Add | Operator::Multiply, _)
                if self.semantics.sequence_operators == SequenceOperators::Unsupported =>
            {
                None
            }
            (Operator::Add, [a, b]) => {
                let sequence_kind = get_sequence_kind(a).filter(|_| get_sequence_kind(b).is_some())?;
                let items = [self.get_known_items(a)?, self.get_known_items(b)?].concat();
                Some(self.create_list(sequence_kind, items, range))
            }
            (Operator::Multiply, [list, count]) => {
                let (sequence_kind, count) = (get_sequence_kind(list)?, usize::try_from(count.as_int()?).ok()?);
                let items = self
                    .get_known_items(list)
                    .filter(|items| items.len().max(1).saturating_mul(count) <= MAX_REPETITION_LENGTH / 16)?;
                Some(self.create_list(sequence_kind, std::iter::repeat_n(items, count).flatten().collect(), range))
            }
            (Operator::BitOr, [a, b])
                if [get_sequence_kind(a), get_sequence_kind(b)] == [Some(SequenceKind::Set); 2] =>
            {
                let (mut items, mut seen) =
                    ([self.get_known_items(a)?, self.get_known_items(b)?].concat(), FxHashSet::default());
                items.retain(|item| item.as_term().is_none_or(|it| it.contains_objects || seen.insert(it.hash)));
                Some(self.create_list(SequenceKind::Set, items, range))
            }
            // Only strings are compared, because values of other types may be equal without having equal terms.
            (Operator::BitAnd, [a, b])
                if [get_sequence_kind(a), get_sequence_kind(b)] == [Some(SequenceKind::Set); 2] =>
            {
                let hash_string = |item: &Value| item.as_term().filter(|it| it.as_string().is_some()).map(|it| it.hash);
                let others = self.get_known_items(b)?.iter().map(hash_string).collect::<Option<FxHashSet<_>>>()?;
                let mut items = Vec::new();
                for item in self.get_known_items(a)? {
                    items.extend(others.contains(&hash_string(&item)?).then_some(item));
                }
                Some(self.create_list(SequenceKind::Set, items, range))
            }
            (Operator::BitOr, [a, b]) => {
                let entries = [self.get_known_entries(a)?, self.get_known_entries(b)?].concat();
                Some(self.create_record(entries, range))
            }
            _ => None,
        }
    }
}

fn fold_operator(op: &Operator, operands: &[Term], semantics: &Semantics) -> Option<Literal> {
    let has_only_floats = semantics.number_types == NumberTypes::FloatOnly;
    let literals: Vec<_> = operands.iter().map(Term::as_literal).collect::<Option<_>>()?;
    let integer = match (op, &literals[..]) {
        (Operator::Negate, [Literal::Int(0)]) if has_only_floats => return Some(Literal::Float(-0.0)),
        (Operator::Negate, [Literal::Int(a)]) => a.checked_neg(),
        (Operator::Negate, [Literal::Float(a)]) => return Some(Literal::Float(-a)),
        (Operator::UnaryPlus, [number @ (Literal::Int(_) | Literal::Float(_))]) => return Some((*number).clone()),
        (Operator::Multiply, [Literal::String(string), Literal::Int(count)])
            if semantics.sequence_operators == SequenceOperators::Supported =>
        {
            let count = usize::try_from(*count)
                .ok()
                .filter(|count| string.len().saturating_mul(*count) <= MAX_REPETITION_LENGTH)?;
            return Some(Literal::String(string.repeat(count).into()));
        }
        (_, [Literal::Int(a), Literal::Int(b)]) => match op {
            Operator::Add => a.checked_add(*b),
            Operator::Subtract => a.checked_sub(*b),
            Operator::Multiply => a.checked_mul(*b),
            Operator::Divide if semantics.integer_division == IntegerDivision::Truncating => a.checked_div(*b),
            Operator::FloorDivide if *a >= 0 && *b > 0 => Some(a / b),
            Operator::Remainder if *a >= 0 && *b > 0 => Some(a % b),
            // A larger result depends on the width of the type.
            Operator::ShiftLeft if (0..31).contains(b) => a.checked_mul(1 << b).filter(|it| (0..1 << 31).contains(it)),
            Operator::Power => u32::try_from(*b).ok().and_then(|exponent| a.checked_pow(exponent)),
            _ => None,
        },
        _ => None,
    };
    if let Some(integer) = integer.filter(|it| !has_only_floats || it.unsigned_abs() <= MAX_EXACT_INTEGER as u128) {
        return Some(Literal::Int(integer));
    }
    let [a, b] = operands else { return None };
    let (a, b) = (a.as_number()?, b.as_number()?);
    let result = match op {
        _ if a.abs() > MAX_EXACT_INTEGER || b.abs() > MAX_EXACT_INTEGER => return None,
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide if b != 0.0 => a / b,
        _ => return None,
    };
    let is_integer = has_only_floats && result.fract() == 0.0 && result.abs() <= MAX_EXACT_INTEGER;
    Some(if is_integer { Literal::Int(result as i128) } else { Literal::Float(result) })
}

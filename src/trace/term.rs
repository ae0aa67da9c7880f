//! Terms, the symbolic results of evaluating expressions. Names defined in test code are resolved; calls into
//! production code and libraries stay symbolic.

use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub use super::source_range::SourceRange;
use super::{CallEffects, GuardKind, Intrinsic, QualifiedName};
use crate::syntax::{Literal, Name, Operator, SequenceKind};
pub use crate::util::hash::combine_hashes;

/// A deeper term is replaced by its hash, which bounds the depth of all recursion over terms.
const MAX_DEPTH: u16 = 2000;

#[derive(Clone, Debug, PartialEq)]
pub enum TermKind {
    Literal(Literal),
    /// A name that is defined outside test code.
    Ref(QualifiedName),
    /// A member access. `args` holds the object.
    Member(Name),
    /// A call. `args` holds the callee, the positional arguments, and the keyword arguments sorted by name.
    Call,
    /// A keyword argument. `args` holds its value.
    Keyword(Name),
    List(SequenceKind),
    /// A map. `args` holds pairs sorted by key hash.
    Record,
    Operator(Operator),
    Intrinsic(Intrinsic),
    Guard(GuardKind),
    /// The hash of unparsed code or of a value that is too large to represent.
    Digest(u128),
}

#[derive(Clone, Debug)]
pub struct TermNode {
    pub kind: TermKind,
    pub args: Vec<Term>,
    pub range: SourceRange,
    /// Hash of the structure only, excluding timestamps and ranges.
    pub hash: u128,
    /// Hash of the timestamps in this term. Distinguishes structurally equal objects.
    pub identity_hash: u64,
    /// Order-independent hash of the literals in this term. Invariant under renaming and restructuring.
    /// It is 0 if there are none. Record keys do not count.
    pub literal_hash: u64,
    /// The interpreter's logical time at which the object was created or the member was read; 0 for an immutable value.
    pub time: u32,
    /// Whether this term is an object created at `time`, rather than a value or a read.
    pub has_identity: bool,
    /// Whether this term or a subterm is an object.
    pub contains_objects: bool,
    /// The inputs of a constant-folded literal, used to report a difference at the source of the input.
    pub provenance: Vec<Term>,
    /// The effects of a call, or `IS_CAPITALIZED_FUNCTION` on a callee. Empty for any other term.
    effects: CallEffects,
    depth: u16,
}

#[derive(Clone, Debug)]
pub struct Term(Arc<TermNode>);

impl Deref for Term {
    type Target = TermNode;

    fn deref(&self) -> &TermNode {
        &self.0
    }
}

impl From<Operator> for TermKind {
    fn from(operator: Operator) -> Self {
        Self::Operator(operator)
    }
}

impl From<Intrinsic> for TermKind {
    fn from(intrinsic: Intrinsic) -> Self {
        Self::Intrinsic(intrinsic)
    }
}

impl From<GuardKind> for TermKind {
    fn from(guard: GuardKind) -> Self {
        Self::Guard(guard)
    }
}

/// An operator, an intrinsic, a guard or an operation of a dialect.
pub trait Operation: Into<TermKind> {
    fn matches_kind(self, kind: &TermKind) -> bool {
        *kind == self.into()
    }
}

impl Operation for GuardKind {}

impl Operation for Operator {
    fn matches_kind(self, kind: &TermKind) -> bool {
        matches!(kind, TermKind::Operator(operator) if *operator == self)
    }
}

impl Operation for Intrinsic {
    fn matches_kind(self, kind: &TermKind) -> bool {
        matches!(kind, TermKind::Intrinsic(intrinsic) if *intrinsic == self)
    }
}

impl TermKind {
    /// Returns the operator or intrinsic with `spelling`, or else a custom operator.
    pub fn parse_operation(spelling: &str) -> Self {
        match Operator::from(spelling) {
            Operator::Custom(_) if let Ok(intrinsic) = spelling.parse() => Self::Intrinsic(intrinsic),
            operator => operator.into(),
        }
    }

    /// Returns the spelling of an operator, intrinsic or guard.
    pub fn get_spelling(&self) -> Option<&str> {
        match self {
            Self::Operator(operator) => Some(operator.as_ref()),
            Self::Intrinsic(intrinsic) => Some(intrinsic.into()),
            Self::Guard(guard) => Some(guard.into()),
            _ => None,
        }
    }

    pub fn is_operation(&self) -> bool {
        self.get_spelling().is_some()
    }

    pub fn compute_hash(&self) -> u128 {
        let hash_string = |seed, text: &str| xxh3_128_with_seed(text.as_bytes(), seed);
        match self {
            TermKind::Literal(Literal::Null) => combine_hashes(1, 0),
            TermKind::Literal(Literal::Undefined) => combine_hashes(2, 0),
            TermKind::Literal(Literal::Bool(value)) => combine_hashes(3, u128::from(*value)),
            TermKind::Literal(Literal::Int(value)) => combine_hashes(4, *value as u128),
            TermKind::Literal(Literal::Float(value)) => combine_hashes(5, value.to_bits().into()),
            TermKind::Literal(Literal::String(text)) => hash_string(1, text),
            TermKind::Literal(Literal::Other(kind, text)) => combine_hashes(hash_string(2, kind), hash_string(2, text)),
            TermKind::Ref(name) => hash_string(3, name),
            TermKind::Member(name) => hash_string(4, name),
            TermKind::Keyword(name) => hash_string(5, name),
            TermKind::Operator(_) | TermKind::Intrinsic(_) | TermKind::Guard(_) => {
                hash_string(6, self.get_spelling().unwrap_or_default())
            }
            TermKind::Call => 6,
            TermKind::List(sequence_kind) => combine_hashes(7, *sequence_kind as u128),
            TermKind::Record => combine_hashes(8, 0),
            TermKind::Digest(hash) => *hash,
        }
    }
}

impl Term {
    pub fn new(kind: TermKind, mut args: Vec<Term>, range: SourceRange) -> Self {
        match &kind {
            TermKind::Record => args.sort_by_key(|pair| pair.args.first().map(|key| key.hash)),
            TermKind::List(SequenceKind::Set) => args.sort_by_key(|item| item.hash),
            _ => {}
        }
        let is_swapped = is_symmetric(&kind) && args.len() == 2 && args[0].hash > args[1].hash;
        let mut hash = kind.compute_hash();
        let mut literal_hash = if matches!(kind, TermKind::Literal(_)) { hash as u64 } else { 0 };
        let (mut identity_hash, mut depth, mut contains_objects) = (0u64, 0, false);
        for index in 0..args.len() {
            let arg = &args[if is_swapped { 1 - index } else { index }];
            hash = combine_hashes(hash, arg.hash);
            identity_hash = combine_identity_hashes(identity_hash, arg.identity_hash);
            // Skip the key of a pair: it is usually an identifier rather than a value.
            if index > 0 || !matches!(kind, TermKind::Intrinsic(Intrinsic::Pair)) {
                literal_hash = literal_hash.wrapping_add(arg.literal_hash);
            }
            depth = depth.max(arg.depth + 1);
            contains_objects |= arg.contains_objects;
        }
        if depth > MAX_DEPTH {
            return Self::new(TermKind::Digest(combine_hashes(hash, identity_hash.into())), Vec::new(), range);
        }
        let provenance = Vec::new();
        let effects = args
            .first()
            .filter(|_| matches!(kind, TermKind::Call))
            .map(CallEffects::infer_from_callee)
            .unwrap_or_default();
        Self(Arc::new(TermNode {
            kind,
            args,
            range,
            hash,
            identity_hash,
            literal_hash,
            time: 0,
            has_identity: false,
            contains_objects,
            provenance,
            effects,
            depth,
        }))
    }

    pub fn new_literal(literal: Literal, range: SourceRange) -> Self {
        Self::new(TermKind::Literal(literal), Vec::new(), range)
    }

    pub fn new_string(text: impl Into<Name>, range: SourceRange) -> Self {
        Self::new_literal(Literal::String(text.into()), range)
    }

    pub fn new_int(value: i128, range: SourceRange) -> Self {
        Self::new_literal(Literal::Int(value), range)
    }

    pub fn new_reference(name: impl Into<QualifiedName>, range: SourceRange) -> Self {
        Self::new(TermKind::Ref(name.into()), Vec::new(), range)
    }

    pub fn new_op(operation: impl Into<TermKind>, args: Vec<Term>, range: SourceRange) -> Self {
        Self::new(operation.into(), args, range)
    }

    pub fn new_digest(hash: u128, range: SourceRange) -> Self {
        Self::new(TermKind::Digest(hash), Vec::new(), range)
    }

    pub fn new_pair(key: Term, value: Term) -> Self {
        let range = if key.range.is_immediately_before(&value.range) {
            SourceRange { start: key.range.start, ..value.range.clone() }
        } else {
            value.range.clone()
        };
        Self::new_op(Intrinsic::Pair, vec![key, value], range)
    }

    /// Returns this term as a value that was read at the logical `time`, and clears `has_identity`.
    pub fn with_timestamp(mut self, time: u32) -> Self {
        let node = Arc::make_mut(&mut self.0);
        node.identity_hash = combine_identity_hashes(node.identity_hash, time.into());
        (node.time, node.has_identity) = (time, false);
        self
    }

    /// Returns this term as an object that was created at `time`.
    pub fn with_identity(self, time: u32) -> Self {
        let mut object = self.with_timestamp(time);
        let node = Arc::make_mut(&mut object.0);
        (node.has_identity, node.contains_objects) = (true, true);
        object
    }

    /// Returns this literal with the inputs that it was folded from. They are dropped if they are nested too deeply.
    pub fn with_provenance(mut self, provenance: Vec<Term>) -> Self {
        let node = Arc::make_mut(&mut self.0);
        node.depth = provenance.iter().map(|it| it.depth + 1).max().unwrap_or(0);
        if node.depth <= MAX_DEPTH / 2 {
            node.provenance = provenance;
        } else {
            node.depth = 0;
        }
        self
    }

    /// Returns this call with `effects` added to those inferred from its callee.
    pub fn with_effects(mut self, effects: CallEffects) -> Self {
        Arc::make_mut(&mut self.0).effects |= effects;
        self
    }

    /// Returns `true` if this term is a call that has at least one of `effects`.
    pub fn has_effect(&self, effects: CallEffects) -> bool {
        self.effects.intersects(effects)
    }

    /// Returns the arguments if this term is a call that has at least one of `effects`.
    pub fn match_effect(&self, effects: CallEffects) -> Option<&[Term]> {
        self.has_effect(effects).then(|| &self.args[1..])
    }

    pub fn with_range(mut self, range: SourceRange) -> Self {
        Arc::make_mut(&mut self.0).range = range;
        self
    }

    /// Returns the logical negation of this condition. A double negation is eliminated.
    pub fn negate(&self) -> Self {
        match self.match_operator(Operator::Not) {
            Some([inner]) => inner.clone(),
            _ => Self::new_op(Operator::Not, vec![self.clone()], self.range.clone()),
        }
    }

    /// Splits this condition into conjuncts, each of which is true whenever the condition is.
    pub fn split_conjuncts(&self) -> Vec<Term> {
        let mut conjuncts = Vec::new();
        self.append_conjuncts(&mut conjuncts, &mut FxHashSet::default());
        conjuncts
    }

    /// `visited` has the hashes of the subterms that were already split, so that a shared one is split once.
    fn append_conjuncts(&self, conjuncts: &mut Vec<Term>, visited: &mut FxHashSet<(u128, u64)>) {
        let match_negated = |op: Operator| self.match_operator(Operator::Not)?.first()?.match_operator(op);
        let operands = (self.match_operator(Operator::And))
            .or_else(|| match_negated(Operator::Not))
            .or_else(|| self.match_operator(Operator::Truthy));
        match (operands, match_negated(Operator::Or)) {
            (None, None) => conjuncts.push(self.clone()),
            _ if !visited.insert((self.hash, self.identity_hash)) => {}
            (Some(parts), _) => parts.iter().for_each(|part| part.append_conjuncts(conjuncts, visited)),
            (_, Some(parts)) => parts.iter().for_each(|part| part.negate().append_conjuncts(conjuncts, visited)),
        }
    }

    pub fn as_literal(&self) -> Option<&Literal> {
        if let TermKind::Literal(literal) = &self.kind { Some(literal) } else { None }
    }

    pub fn as_string(&self) -> Option<&Name> {
        if let Some(Literal::String(text)) = self.as_literal() { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Some(Literal::Int(value)) = self.as_literal() { Some(*value) } else { None }
    }

    /// Returns the value of an integer or a float.
    pub fn as_number(&self) -> Option<f64> {
        if let Some(Literal::Float(value)) = self.as_literal() {
            Some(*value)
        } else {
            self.as_int().map(|it| it as f64)
        }
    }

    pub fn as_qualified_name(&self) -> Option<&QualifiedName> {
        if let TermKind::Ref(name) = &self.kind { Some(name) } else { None }
    }

    /// Returns `true` for a spread of an unknown number of items.
    pub fn is_spread(&self) -> bool {
        self.is_op(Intrinsic::Spread)
    }

    /// Returns `true` for the placeholder of a callback that receives the error and the result of a call.
    pub fn is_completion_callback(&self) -> bool {
        self.is_op(Intrinsic::CompletionCallback)
    }

    pub fn is_nullish(&self) -> bool {
        matches!(self.as_literal(), Some(Literal::Null | Literal::Undefined))
    }

    /// Returns the operands if this term applies `operation`.
    pub fn match_operator(&self, operation: impl Operation) -> Option<&[Term]> {
        self.is_op(operation).then_some(&self.args)
    }

    /// Returns `true` if this term applies `operation`.
    pub fn is_op(&self, operation: impl Operation) -> bool {
        operation.matches_kind(&self.kind)
    }

    pub fn as_operator(&self) -> Option<&Operator> {
        if let TermKind::Operator(operator) = &self.kind { Some(operator) } else { None }
    }

    pub fn as_intrinsic(&self) -> Option<Intrinsic> {
        if let TermKind::Intrinsic(intrinsic) = self.kind { Some(intrinsic) } else { None }
    }

    pub fn get_callee(&self) -> Option<&Term> {
        self.args.first().filter(|_| matches!(self.kind, TermKind::Call))
    }

    /// Returns the arguments if this term is a call of the qualified name `function`.
    pub fn match_call(&self, function: &str) -> Option<&[Term]> {
        self.get_callee()?.as_qualified_name().filter(|name| *name == function).map(|_| &self.args[1..])
    }

    /// Returns the target that a spy or a patch replaces. The target is an alias of the mock.
    pub fn get_mock_target(&self) -> Option<&Term> {
        self.match_operator(Intrinsic::Spy).or(self.match_operator(Intrinsic::Patch))?.first()
    }

    /// Returns the leftmost leaf of this term, such as `a` in `a.b(c).d`.
    pub fn get_root(&self) -> &Term {
        std::iter::successors(Some(self), |it| it.args.first()).last().unwrap_or(self)
    }

    /// Returns the last segment of a qualified name, or the name of a member.
    pub fn get_last_segment(&self) -> Option<&str> {
        match &self.kind {
            TermKind::Ref(name) => Some(name.get_last_segment()),
            TermKind::Member(name) => Some(name),
            _ => None,
        }
    }

    /// Returns `true` for a keyword argument or a record entry named `timeout`.
    fn is_timeout(&self) -> bool {
        let key = self.match_operator(Intrinsic::Pair).and_then(|pair| pair[0].as_string());
        if let TermKind::Keyword(name) = &self.kind { Some(name) } else { key }.is_some_and(|name| name == "timeout")
    }

    /// Returns `true` if this argument is a timeout or an options record that contains one.
    pub fn sets_timeout(&self) -> bool {
        self.is_timeout() || (self.kind == TermKind::Record && self.args.iter().any(Term::is_timeout))
    }

    /// Returns this argument with its timeout removed, or `None` if nothing else remains.
    pub fn without_timeout(self) -> Option<Self> {
        if !self.sets_timeout() {
            return Some(self);
        }
        let rest: Vec<_> =
            self.args.iter().filter(|it| self.kind == TermKind::Record && !it.is_timeout()).cloned().collect();
        (!rest.is_empty()).then(|| Self::new(TermKind::Record, rest, self.range.clone()))
    }

    /// Returns the address of the shared node, for use as a key in visited sets and caches.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// Creates an operation that only a dialect knows. It is equal only to one with the same `name` and `operands`.
pub fn create_operation(name: &str, operands: Vec<Term>, range: &SourceRange) -> Term {
    Term::new_op(Operator::Custom(name.into()), operands, range.clone())
}

pub fn is_symmetric(kind: &TermKind) -> bool {
    matches!(kind, TermKind::Operator(operator) if operator.is_symmetric())
}

fn combine_identity_hashes(identity_hash: u64, part: u64) -> u64 {
    if part == 0 { identity_hash } else { (identity_hash.rotate_left(23) ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15) }
}

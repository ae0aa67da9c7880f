//! Tracks values whose term is that of a simpler type, such as a path object and its string, or an iterator and a
//! list. The type matters only where the value is compared or passed to production code.

use super::{Interpreter, Value};
use crate::syntax::Operator;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Intrinsic, ReportedEdit};

/// The number of most recently marked terms that are tracked.
const MAX_MARKED_TERMS: usize = 32;
/// The maximum number of operands, items and entries of one call or assertion that are searched.
const MAX_SEARCHED_TERMS: usize = 256;

/// Returns `true` if the types of the operands of `term` are part of its value or decide its result.
fn preserves_operand_types(term: &Term) -> bool {
    match &term.kind {
        TermKind::Operator(operator) => operator.is_symmetric() || *operator == Operator::Not,
        kind => {
            matches!(kind, TermKind::List(_) | TermKind::Record | TermKind::Keyword(_)) || term.is_op(Intrinsic::Pair)
        }
    }
}

impl Interpreter<'_> {
    /// Returns a copy of `term`, whose address identifies it as a value of the type `label`.
    pub fn mark_erased_type(&mut self, label: &'static str, term: &Term) -> Term {
        let (copy, marked) = (term.clone().with_range(term.range.clone()), &mut self.accounting.erased_types);
        if marked.len() == MAX_MARKED_TERMS {
            marked.pop_front();
        }
        marked.push_back((label, copy.clone()));
        copy
    }

    /// Records the erased types among the operands of `subject`, an assertion or a call that is not a library's.
    pub(super) fn record_erased_types(&mut self, subject: &Term) {
        let is_compared = |it: &Self| match subject.get_callee() {
            Some(callee) => it.is_project_name(callee.get_root()),
            None => preserves_operand_types(subject),
        };
        if self.accounting.erased_types.is_empty() || !is_compared(self) {
            return;
        }
        let mut pending = Vec::from_iter(&subject.args);
        for _ in 0..MAX_SEARCHED_TERMS {
            let Some(term) = pending.pop() else { break };
            if let Some(&(label, _)) =
                self.accounting.erased_types.iter().find(|(_, it)| it.address() == term.address())
            {
                self.record_modifier(label, ReportedEdit::AdditionOrRemoval, &subject.clone().into(), &term.range);
            }
            pending.extend(term.args.iter().filter(|_| preserves_operand_types(term)).take(MAX_SEARCHED_TERMS));
        }
    }

    /// Returns `path` unchanged, so that it still names the same file. If it is relative, the conversion `label` would
    /// change its value, and is recorded as a modifier.
    pub fn record_path_conversion(&mut self, label: &'static str, path: Value, range: &SourceRange) -> Value {
        if Self::get_path_string(&path).is_some_and(|it| !it.starts_with('/')) {
            self.record_modifier(label, ReportedEdit::AdditionOrRemoval, &path, range);
        }
        path
    }
}

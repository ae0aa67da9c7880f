//! Tracks code that is no part of a claim, unless the error that it may raise is one that the next assertion accepts.

use super::{Interpreter, Value};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Intrinsic, NameSet, ReportedEdit};

static GENERIC_ERROR_CLASSES: NameSet = NameSet::new("Error Exception BaseException Throwable");

#[derive(Clone, Copy)]
pub(super) enum ErrorSource {
    /// A timeout that evaluation drops from the arguments of a library call.
    Timeout,
    /// A call of a method without its receiver.
    UnboundCall,
}

pub(super) struct IncidentalError {
    source: ErrorSource,
    term: Term,
    is_in_try_block: bool,
}

impl ErrorSource {
    /// Returns `true` if `term`, an expected class, message or pattern, describes the errors of this source.
    fn is_described_by(self, term: &Term) -> bool {
        let keywords: &[&str] = match self {
            Self::Timeout => &["timeout", "timed out"],
            Self::UnboundCall => &["typeerror", "undefined"],
        };
        let text = term.as_literal().map(ToString::to_string).or_else(|| term.get_last_segment().map(String::from));
        !term.is_nullish() && text.is_some_and(|text| keywords.iter().any(|it| text.to_lowercase().contains(it)))
    }
}

impl Interpreter<'_> {
    /// Retains `term`, which may raise an error because of `source`, until the next assertion.
    pub(super) fn track_incidental_error(&mut self, source: ErrorSource, term: &Term) {
        if !self.is_setup {
            let is_in_try_block = self.recorder.try_depth > 0;
            self.accounting.incidental_errors.push(IncidentalError { source, term: term.clone(), is_in_try_block });
        }
    }

    /// Tracks `result` if it is that of a call of `callee` without a receiver, and `callee` is a method.
    pub fn track_unbound_call(&mut self, callee: &Value, result: &Value) {
        if let Some((callee, call)) = callee.as_term().zip(result.as_term())
            && self.dialect.needs_receiver(callee)
        {
            self.track_incidental_error(ErrorSource::UnboundCall, call);
        }
    }

    /// Records the tracked terms whose error satisfies `assertion`, which is at `range`.
    pub(super) fn record_incidental_errors(&mut self, assertion: &Term, range: &SourceRange) {
        let errors = std::mem::take(&mut self.accounting.incidental_errors);
        let Some([_, expected @ ..]) = assertion.match_operator(Intrinsic::Raises) else { return };
        let accepts_any_error = expected.iter().all(|it| it.is_nullish() || GENERIC_ERROR_CLASSES.matches_term(it));
        for IncidentalError { source, term, is_in_try_block } in errors {
            let is_accepted = (accepts_any_error && (is_in_try_block || range.contains(&term.range)))
                || expected.iter().any(|it| it.contains_term(|part| source.is_described_by(part)));
            match source {
                _ if !is_accepted => {}
                ErrorSource::Timeout => self.record_uninterpreted_argument("exception", "expiry", &term.into()),
                ErrorSource::UnboundCall => {
                    self.record_modifier("unbound", ReportedEdit::Addition, &term.clone().into(), &term.range);
                }
            }
        }
    }
}

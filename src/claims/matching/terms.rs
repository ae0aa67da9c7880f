//! Compares two terms, accepting the differences that the diff of the production code explains.

use super::ApiChange;
use super::collections::{is_empty_field, is_factory_trait, is_ordinary_method, is_reordered};
use super::differ::{Differ, Difference, MAX_DIFFERENCES, MatchedTerms};
use super::operands::to_symbol;
use crate::finding::ChangeKind;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::interpreter::{Interpreter, get_copy_source};
use crate::syntax::SequenceKind;
use crate::trace::term::{Term, TermKind, is_symmetric};
use crate::trace::{CallEffects, Intrinsic, QualifiedName};

/// The number of visited terms above which a failed comparison is memoized.
const EXPENSIVE_WORK: usize = 200;

/// For a list whose source text is longer than this, only the added or removed items are reported.
const MAX_DISPLAYED_LIST_BYTES: usize = 100;

/// Returns `true` if `a` and `b` name the same error class, which a package re-exports from a submodule:
/// `json.JSONDecodeError` and `json.decoder.JSONDecodeError`.
fn is_same_error_class(a: &QualifiedName, b: &QualifiedName) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let Some((package, class)) = short.split_owner().filter(|(_, class)| class.ends_with("Error")) else {
        return false;
    };
    let inner = long.strip_prefix(package).and_then(|it| it.strip_suffix(class)?.strip_prefix('.')?.strip_suffix('.'));
    inner.is_some_and(|it| !it.contains(char::is_uppercase))
}

/// Returns `true` if the source texts of the collections `a` and `b` are short and show their difference.
fn are_displayed_as_wholes(a: &Term, b: &Term) -> bool {
    a.range.text().len().max(b.range.text().len()) <= MAX_DISPLAYED_LIST_BYTES && a.range.text() != b.range.text()
}

/// Returns `true` if the call chain `long` is `short` followed by one more method call.
fn extends_call_chain(long: &Term, short: &Term) -> bool {
    matches!((&long.args[0].kind, &long.args[0].args[..]), (TermKind::Member(_), [receiver]) if receiver.hash == short.hash)
        && long.args[0].kind != short.args[0].kind
}

/// Returns `true` if the operands of the comparisons `a` and `b` correspond in order, judging by which of them contains
/// objects, by their source text or by their kinds.
fn has_same_operand_roles(a: [&Term; 2], b: [&Term; 2]) -> bool {
    let [old, new] = [a, b].map(|operands| operands.map(|it| it.contains_objects));
    let has_same_source_text = |index: usize| a[index].range.text() == b[index].range.text();
    (old == new && old[0] != old[1])
        || (has_same_source_text(0) && has_same_source_text(1))
        || (a[0].kind == b[0].kind && a[1].kind == b[1].kind && a[0].kind != a[1].kind)
}

impl Differ<'_> {
    pub fn compare_terms(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        if a.time > 0 && b.time > 0 && !a.has_identity && !b.has_identity {
            self.matched_terms.push(MatchedTerms { before: a.clone(), after: b.clone() });
        }
        self.compare_structure(a, b, kind);
    }

    /// Compares `a` and `b` without recording when they were read. Used directly for the receiver of a member access.
    fn compare_structure(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        self.work_count += 1;
        if (a.hash == b.hash && !a.contains_objects) || (self.stops_at_first_difference && !self.differences.is_empty())
        {
            return;
        }
        if self.differences.len() > MAX_DIFFERENCES || self.work_count > super::MAX_WORK {
            return self.record_difference(kind, Some(a), Some(b));
        }
        if (a.has_identity || a.args.len() > 1) && !self.mark_visited(a, b) {
            return;
        }
        let (addresses, start_index, initial_work) =
            ((a.address(), b.address()), self.differences.len(), self.work_count);
        if let Some((_, differences)) = self.expensive_mismatches.get(&addresses) {
            return self.differences.extend(differences.iter().map(|it| Difference { kind, ..it.clone() }));
        }
        self.compare_nodes(a, b, kind);
        if self.differences.len() > start_index && self.work_count - initial_work > EXPENSIVE_WORK {
            let differences = self.differences[start_index..].iter().take(MAX_DIFFERENCES).cloned().collect();
            self.expensive_mismatches.insert(addresses, ([a.clone(), b.clone()], differences));
        }
    }

    fn compare_nodes(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        if a.has_identity && b.has_identity {
            self.matched_terms.push(MatchedTerms { before: a.clone(), after: b.clone() });
        }
        match (&a.kind, &b.kind) {
            _ if self.compare_shared_values(a, b, kind) || self.compare_equivalent_forms(a, b, kind) => {}
            (TermKind::Literal(_) | TermKind::Ref(_), _) if self.refer_to_same_field(a, b) => {}
            (TermKind::Literal(_), TermKind::Literal(_)) if self.is_same_data_file(a, b, kind) => {}
            (TermKind::Literal(_), TermKind::Literal(_)) => self.compare_literals(a, b, kind),
            (TermKind::Ref(old), TermKind::Ref(new))
                if is_same_error_class(old, new) && self.is_library_reference(a) => {}
            (TermKind::Ref(old), TermKind::Ref(new))
                if to_symbol(a).zip(to_symbol(b)).is_some_and(|(a, b)| self.symbol_diff.is_same_symbol(&a, &b)) =>
            {
                self.record_api_change(ApiChange::SymbolRenamed(old.as_str().into(), new.as_str().into()))
            }
            _ if self.compare_constant_values(a, b, kind) => {}
            (TermKind::Member(old), TermKind::Member(new))
                if old == new
                    && let (TermKind::Member(field), [holder]) = (&b.args[0].kind, &b.args[0].args[..])
                    && a.args[0].kind != b.args[0].kind
                    && self.symbol_diff.is_method_moved_to_field(old, field) =>
            {
                self.record_refactoring(Some(a), Some(b));
                self.record_api_change(ApiChange::SignatureChanged(old.clone()));
                self.compare_structure(&a.args[0], holder, kind)
            }
            (TermKind::Member(old), TermKind::Member(new))
                if self.is_same_name(old, new) || self.reads_renamed_field(a, b) =>
            {
                self.compare_structure(&a.args[0], &b.args[0], kind)
            }
            (TermKind::Keyword(old), TermKind::Keyword(new)) if self.is_same_name(old, new) => {
                self.compare_terms(&a.args[0], &b.args[0], kind)
            }
            (TermKind::Call, TermKind::Call) if extends_call_chain(a, b) || extends_call_chain(b, a) => {
                self.record_difference(kind, Some(a), Some(b))
            }
            (TermKind::Call, TermKind::Call) if self.compare_constructed_sets(a, b, kind) => {}
            (TermKind::Call, TermKind::Call) => self.compare_calls(a, b, kind),
            (TermKind::Record, TermKind::Record) => self.compare_records(a, b, kind),
            (TermKind::List(SequenceKind::Set), TermKind::List(SequenceKind::Set))
                if a.args.len() == b.args.len() || !are_displayed_as_wholes(a, b) =>
            {
                self.compare_sets(a, b, kind)
            }
            (TermKind::Intrinsic(_), TermKind::Ref(_) | TermKind::Member(_))
                if let Some(target) = a.get_mock_target() =>
            {
                self.compare_structure(target, b, kind)
            }
            (TermKind::Ref(_) | TermKind::Member(_), TermKind::Intrinsic(_))
                if let Some(target) = b.get_mock_target() =>
            {
                self.compare_structure(a, target, kind)
            }
            _ if a.kind != b.kind
                && let Some([awaited]) = b.match_operator(Intrinsic::Await) =>
            {
                self.record_refactoring(Some(a), Some(b));
                self.record_api_change(ApiChange::AwaitChanged);
                self.compare_terms(a, awaited, kind)
            }
            _ if a.kind == b.kind && a.kind.is_operation() => self.compare_operations(a, b, kind),
            (TermKind::List(_), _) if a.kind == b.kind && a.args.len() == b.args.len() => {
                self.compare_equally_long_lists(a, b, kind)
            }
            (TermKind::List(_), _) if a.kind == b.kind && self.compare_extended_routes(a, b, kind) => {}
            (TermKind::List(_), _) if a.kind == b.kind && !are_displayed_as_wholes(a, b) => {
                self.compare_aligned_lists(a, b, kind)
            }
            _ if let Some((old, new)) = get_copy_source(a).zip(get_copy_source(b)) => {
                self.compare_terms(&old, &new, kind)
            }
            _ if self.compare_accessors(a, b, kind) => {}
            _ => self.record_difference(kind, Some(a), Some(b)),
        }
    }

    /// Compares two applications of the same operation. Most are equal if all their operands are equal.
    fn compare_operations(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        match (a.as_intrinsic(), &a.args[..], &b.args[..]) {
            (Some(Intrinsic::Index), [old, key], [new, other]) if self.is_same_key(key, other) => {
                self.compare_structure(old, new, kind)
            }
            // The timestamp at which an assignment target was read is irrelevant.
            (Some(Intrinsic::Assignment), [old_target, old_value], [new_target, new_value]) => {
                self.compare_structure(old_target, new_target, kind);
                self.compare_terms(old_value, new_value, kind);
            }
            (Some(Intrinsic::Class), [old], [new]) => {
                let tables = self.get_library_tables();
                self.compare_extensible_records(old, new, kind, |it| {
                    is_ordinary_method(it, tables) || is_factory_trait(it)
                })
            }
            (Some(Intrinsic::Class), [old, bases @ ..], [new, others @ ..]) if bases.len() == others.len() => {
                self.compare_extensible_records(old, new, kind, is_factory_trait);
                bases.iter().zip(others).for_each(|(old, new)| self.compare_terms(old, new, kind));
            }
            (Some(Intrinsic::RequestHandlers), [old], [new]) => self.compare_request_handlers(old, new, kind),
            (Some(Intrinsic::DirectoryContent), [old], [new]) => {
                self.compare_extensible_records(old, new, kind, |_| true)
            }
            (Some(Intrinsic::CandidateFiles), [path, old], [other, new]) => {
                self.compare_terms(path, other, kind);
                self.compare_extensible_records(old, new, kind, |_| true)
            }
            (Some(Intrinsic::Instance), [old_fields, old_class], [new_fields, new_class]) => {
                self.record_renamed_fields(a, b);
                self.compare_extensible_records(old_fields, new_fields, kind, is_empty_field);
                self.compare_terms(old_class, new_class, kind);
            }
            (Some(Intrinsic::BudgetExceeded | Intrinsic::UnparsedCode), [old, ..], [new, ..])
                if old.hash != new.hash =>
            {
                self.record_difference(kind, Some(a), Some(b))
            }
            (Some(Intrinsic::Lambda), ..) => self.compare_callbacks(a, b, kind),
            (Some(Intrinsic::BaseClasses), old, new) => {
                if is_reordered(old, new) {
                    self.record_difference(kind, Some(a), Some(b))
                }
            }
            (Some(Intrinsic::Parameter), ..) if self.is_reordered_parameter(a, b) => {
                self.record_api_change(ApiChange::InputAdded);
                self.record_refactoring(Some(a), Some(b))
            }
            (Some(Intrinsic::Signature), ..) => {
                self.record_api_change(ApiChange::InputAdded);
                self.record_refactoring(Some(a), Some(b))
            }
            (Some(Intrinsic::Summary), old, new) if old.iter().zip(new).any(|(old, new)| old.hash == new.hash) => {}
            (Some(Intrinsic::Summary), ..) => self.record_difference(kind, Some(a), Some(b)),
            (_, old, new) if old.len() == new.len() => self.compare_operands(a, b, [kind; 2]),
            _ => self.record_difference(kind, Some(a), Some(b)),
        }
    }

    /// Returns `true` if `after` equals `before` or is its proven rename, which is recorded as an `ApiChange`.
    pub fn is_same_name(&self, before: &str, after: &str) -> bool {
        let is_same = |(old, new): (&str, &str)| {
            old == new || self.confirm_member_rename(old, new, self.symbol_diff.is_member_renamed(old, new))
        };
        // Query lookups and mock keys are compound names: `plan__price__gt`, `charge.side_effect`.
        let is_same_compound_name = |separator: &str| {
            before.contains(separator)
                && before.matches(separator).count() == after.matches(separator).count()
                && before.split(separator).zip(after.split(separator)).all(is_same)
        };
        is_same((before, after)) || is_same_compound_name("__") || is_same_compound_name(".")
    }

    /// Returns `true` if `a` and `b` are strings that name the same field, or references to the same member of a
    /// library object.
    fn refer_to_same_field(&self, a: &Term, b: &Term) -> bool {
        if let Some((old, new)) = a.as_string().zip(b.as_string()) {
            return self.strings_are_field_names && self.is_same_name(old, new);
        }
        let [old, new] = [a, b].map(|it| it.as_qualified_name().and_then(QualifiedName::split_owner));
        old.zip(new)
            .is_some_and(|(old, new)| old.0 == new.0 && self.is_library_reference(a) && self.is_same_name(old.1, new.1))
    }

    /// Returns `true` if the input `a` is the path of a file, and `b` that of a byte-identical copy that the diff adds.
    fn is_same_data_file(&self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let [old, new] = [a, b].map(|it| Interpreter::to_repository_path(it.as_string()?));
        kind != ChangeKind::Expected
            && old.zip(new).is_some_and(|(old, new)| self.symbol_diff.is_file_copied(&old, &new))
    }

    fn is_library_reference(&self, reference: &Term) -> bool {
        to_symbol(reference).is_some_and(|it| self.symbol_diff.is_library(&it))
    }

    pub fn is_same_key(&self, a: &Term, b: &Term) -> bool {
        a.as_string().zip(b.as_string()).is_some_and(|(a, b)| self.is_same_name(a, b))
    }

    /// Compares the operands of `a` and `b`. `kinds[0]` applies to the first operand and `kinds[1]` to the others.
    pub fn compare_operands(&mut self, a: &Term, b: &Term, kinds: [ChangeKind; 2]) {
        let is_same_constant = |a: &Term, b: &Term| a.hash == b.hash && !a.contains_objects;
        let compare_in_order = |differ: &mut Self| {
            a.args
                .iter()
                .zip(&b.args)
                .enumerate()
                .for_each(|(index, (a, b))| differ.compare_terms(a, b, kinds[index.min(1)]))
        };
        match (&a.args[..], &b.args[..]) {
            ([a0, a1], [b0, b1])
                if is_symmetric(&a.kind)
                    && (a0.hash != b0.hash || a1.hash != b1.hash)
                    && !is_same_constant(a0, b0)
                    && !is_same_constant(a1, b1)
                    && (self.stops_at_first_difference || !has_same_operand_roles([a0, a1], [b0, b1])) =>
            {
                self.keep_closest_match(compare_in_order, |differ| {
                    differ.compare_terms(a0, b1, kinds[0]);
                    differ.compare_terms(a1, b0, kinds[1]);
                })
            }
            _ => compare_in_order(self),
        }
    }

    fn compare_literals(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let start_index = self.differences.len();
        let is_defined_inline = |term: &Term| term.provenance.iter().all(|part| term.range.contains(&part.range));
        if a.provenance.len() == b.provenance.len() && !(is_defined_inline(a) && is_defined_inline(b)) {
            a.provenance.iter().zip(&b.provenance).for_each(|(a, b)| self.compare_terms(a, b, kind));
        }
        if self.differences.len() == start_index {
            self.record_difference(kind, Some(a), Some(b));
        }
    }

    fn compare_calls(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let start_index = self.differences.len();
        let outer = std::mem::replace(&mut self.strings_are_field_names, a.has_effect(CallEffects::SELECTS_FIELDS));
        self.compare_arguments(a, b, kind);
        self.strings_are_field_names = outer;
        // Report a short constructor call as a whole: `Money("20.00")` is more informative than `"20.00"`.
        let is_short_constructor_call = |call: &Term| {
            is_constructor_call(call)
                && call.args.len() <= 4
                && call.range.end - call.range.start <= 60
                && !call.range.text().contains('\n')
        };
        let is_within =
            |part: &Option<Term>, call: &Term| part.as_ref().is_some_and(|it| call.range.contains(&it.range));
        let new_differences = &self.differences[start_index..];
        if !new_differences.is_empty()
            && is_short_constructor_call(a)
            && is_short_constructor_call(b)
            && a.range.text() != b.range.text()
            && new_differences.iter().all(|it| is_within(&it.before, a) && is_within(&it.after, b))
        {
            self.differences.truncate(start_index);
            let to_digest = |call: &Term| Term::new_digest(call.hash, call.range.clone());
            self.record_difference(kind, Some(&to_digest(a)), Some(&to_digest(b)));
        }
    }
}

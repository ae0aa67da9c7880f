//! Converts values to terms when they are compared or passed to production code.

use std::rc::Rc;

use super::{CoreKind, HeapId, Interpreter, Object, ScopeKind, Value};
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};

/// Whether production code may retain and mutate a value that is converted to a term.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reification {
    ReadOnly,
    Escaping,
}

impl Interpreter<'_> {
    /// Converts `value` to a term without marking it as escaped.
    pub fn reify_value(&mut self, value: &Value) -> Term {
        self.convert_to_term(value, Reification::ReadOnly)
    }

    /// Converts `value` to a term and marks it as escaped: production code may mutate it from now on.
    pub fn escape_value(&mut self, value: &Value) -> Term {
        self.convert_to_term(value, Reification::Escaping)
    }

    pub fn get_value_range(&self, value: &Value) -> SourceRange {
        match value {
            Value::Term(term) => term.range.clone(),
            Value::Object(id) => self.heap.get_slot(*id).range.clone(),
            Value::Function(closure) => closure.get_range(),
            Value::Framework(framework_value) => framework_value.range.clone(),
            Value::Native(_) => SourceRange::create_detached(),
        }
    }

    pub(super) fn convert_to_term(&mut self, value: &Value, mode: Reification) -> Term {
        let address = match value {
            Value::Term(term) => {
                return (mode == Reification::Escaping)
                    .then(|| self.reify_file_argument(term).or_else(|| self.attach_candidate_files(term)))
                    .flatten()
                    .unwrap_or_else(|| term.clone());
            }
            Value::Object(id) => match &self.heap.get_slot(*id).escaped_term {
                Some(term) => return term.clone(),
                None => id.index(),
            },
            Value::Function(closure) => closure.get_address(),
            Value::Framework(framework_value) => Rc::as_ptr(framework_value).addr(),
            Value::Native(_) => {
                return Term::new_op(Intrinsic::NativeFunction, Vec::new(), SourceRange::create_detached());
            }
        };
        self.consume_fuel(1 + self.reification_stack.len() / 8);
        if self.reification_stack.contains(&address) || self.is_fuel_exhausted() {
            return Term::new_op(Intrinsic::Cycle, Vec::new(), self.get_value_range(value));
        }
        self.reification_stack.push(address);
        let term = match value {
            Value::Object(id) => self.reify_object(*id, mode),
            Value::Function(closure) => self.reify_closure(closure, mode),
            Value::Framework(framework_value) => {
                match (framework_value.kind.downcast(), &framework_value.args.positional[..]) {
                    // Only an explicit `await` waits for an asynchronous library assertion.
                    (Some(CoreKind::Promise), [Value::Term(call), ..])
                        if mode == Reification::ReadOnly
                            && self.recorder.callback_depth == 0
                            && self.is_last_asserted_call(call) =>
                    {
                        call.clone()
                    }
                    (Some(CoreKind::Promise), _) => {
                        let inner = self.await_value(value.clone());
                        self.convert_to_term(&inner, mode)
                    }
                    // `reify_file_argument` ignores a path outside the test side, so such a file is read here.
                    (Some(CoreKind::OpenFile), [path, ..])
                        if let Some(content) = self.read_file(path, &framework_value.range)
                            && content
                                .as_term()
                                .is_some_and(|it| !self.project.is_test_side(&it.range.source.path)) =>
                    {
                        self.convert_to_term(&content, mode)
                    }
                    (Some(CoreKind::Path), [path, ..]) => match self.convert_to_term(path, mode) {
                        path if path.as_string().is_some() => self.mark_erased_type("path", &path),
                        content => content,
                    },
                    (Some(CoreKind::OpenFile), [path, ..]) => self.convert_to_term(path, mode),
                    (Some(CoreKind::BoundMethod), [receiver]) => Term::new(
                        TermKind::Member(framework_value.get_last_segment().into()),
                        vec![self.convert_to_term(receiver, mode)],
                        framework_value.range.clone(),
                    ),
                    (Some(CoreKind::Conditional), _) => Term::new_op(
                        Intrinsic::Conditional,
                        self.reify_arguments(&framework_value.args, mode),
                        framework_value.range.clone(),
                    ),
                    _ => {
                        let name = format!("{} {}", framework_value.kind.spelling, framework_value.segments.join("."));
                        let mut args = framework_value.args.clone();
                        args.named.retain(|(key, _)| !self.semantics.hidden_members.contains(key));
                        Term::new_op(
                            Operator::Custom(name.into()),
                            self.reify_arguments(&args, mode),
                            framework_value.range.clone(),
                        )
                    }
                }
            }
            _ => Term::new_op(Intrinsic::NativeFunction, Vec::new(), SourceRange::create_detached()),
        };
        self.reification_stack.pop();
        term
    }

    fn reify_object(&mut self, id: HeapId, mode: Reification) -> Term {
        self.mark_iterator_used(&Value::Object(id));
        let (object, range) = (self.heap.get_slot(id).object.clone(), self.heap.get_slot(id).range.clone());
        let scope_kind = self.heap.get_scope_kind(id).cloned();
        let term = match &scope_kind {
            Some(ScopeKind::Instance { is_test: true, .. }) => return Term::new_reference("self", range),
            Some(ScopeKind::Class(class)) => {
                let mut members = self.collect_members(id);
                self.record_class_methods(&members);
                if class.external_bases.iter().filter_map(Term::get_last_segment).any(|it| it.ends_with("Factory")) {
                    members.values_mut().for_each(|member| self.mark_static_method(member));
                }
                let mut parts = vec![self.reify_bindings(members, &range, Reification::ReadOnly)];
                parts.extend(class.external_bases.iter().cloned());
                if let ([first, .., last] | [first @ last], false) =
                    (&class.base_digests[..], class.external_bases.is_empty())
                {
                    let bases_range = SourceRange { end: last.range.end, ..first.range.clone() };
                    parts.push(Term::new_op(Intrinsic::BaseClasses, class.base_digests.clone(), bases_range));
                }
                parts.extend(class.decorators.iter().map(|decorator| self.reify_value(decorator)));
                let term = Term::new_op(Intrinsic::Class, parts, range);
                self.heap.get_slot_mut(id).escaped_term = Some(term.clone());
                return term;
            }
            _ => self.reify_contents(&object, &range, mode),
        };
        let is_immutable = matches!(&*object, Object::List(SequenceKind::Tuple, _))
            || matches!(scope_kind, Some(ScopeKind::Module { .. }));
        if mode == Reification::ReadOnly || is_immutable {
            return self.mark_if_iterator(id, term);
        }
        let term = term.with_identity(self.advance_clock());
        let term = self.mark_if_iterator(id, term);
        self.heap.get_slot_mut(id).escaped_term = Some(term.clone());
        term
    }

    /// Records which methods among `members` receive their class, which the term of a method does not show.
    fn record_class_methods(&mut self, members: &super::heap::Bindings) {
        for (name, method) in members.iter().filter_map(|(name, it)| Some((name, it.as_function()?))) {
            let receives_class =
                Value::from_literal(Literal::Bool(method.has_decorator("classmethod")), &method.get_range());
            self.record_implicit_value(&format!("receiver of {name}"), &receives_class);
        }
    }

    /// Wraps `member` in a `StaticMethod` term if it is a static method without another decorator.
    fn mark_static_method(&mut self, member: &mut Value) {
        let method = member.as_function().filter(|it| it.decorators.len() == 1);
        if method.is_some_and(|it| it.has_decorator("classmethod") || it.has_decorator("staticmethod")) {
            let function = self.reify_value(member);
            *member = Term::new_op(Intrinsic::StaticMethod, vec![function.clone()], function.range.clone()).into();
        }
    }

    pub(super) fn reify_contents(&mut self, object: &Object, range: &SourceRange, mode: Reification) -> Term {
        match object {
            Object::Symbolic(term) => term.clone(),
            Object::List(sequence_kind, items) => {
                self.consume_fuel(items.len() / 4);
                Term::new(
                    TermKind::List(*sequence_kind),
                    items.iter().map(|item| self.convert_to_term(item, mode)).collect(),
                    range.clone(),
                )
            }
            Object::Record(entries) => {
                self.consume_fuel(entries.len() / 4);
                let dialect = self.dialect.clone();
                let entries =
                    entries.values().filter(|(key, _)| key.as_string().is_none_or(|key| !dialect.is_loader_key(key)));
                let pairs = entries.map(|(key, value)| Term::new_pair(key.clone(), self.convert_to_term(value, mode)));
                Term::new(TermKind::Record, pairs.collect(), range.clone())
            }
            Object::Scope(scope) => match &scope.kind {
                ScopeKind::Instance { class, .. } => {
                    let fields = self.reify_bindings(scope.bindings.clone(), range, mode);
                    let parts = vec![fields, self.reify_class_interface(*class, &scope.bindings)];
                    Term::new_op(Intrinsic::Instance, parts, range.clone())
                }
                ScopeKind::Module { exports, .. } if !exports.is_empty() => {
                    self.reify_bindings(exports.clone(), range, mode)
                }
                ScopeKind::Module { .. } => {
                    self.record_module_constants(&scope.bindings);
                    Term::new_op(Intrinsic::Module, Vec::new(), range.clone())
                }
                _ => Term::new_op(Intrinsic::Module, Vec::new(), range.clone()),
            },
        }
    }

    pub(super) fn reify_bindings(
        &mut self,
        mut bindings: super::heap::Bindings,
        range: &SourceRange,
        mode: Reification,
    ) -> Term {
        bindings.sort_keys();
        let pairs = bindings.into_iter().map(|(name, value)| {
            let value = self.convert_to_term(&value, mode);
            Term::new_pair(Term::new_string(name, value.range.clone()), value)
        });
        Term::new(TermKind::Record, pairs.collect(), range.clone())
    }
}

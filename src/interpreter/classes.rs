//! Evaluates classes, instances and decorators defined in test code.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_128;

use super::heap::{Bindings, Class};
use super::semantics::{ClassDefinitions, ReceiverBinding};
use super::{Args, Closure, CoreKind, Frame, HeapId, Interpreter, Reification, ScopeKind, TEST_START_TIME, Value};
use crate::syntax::{self, Expr, ExprKind, ExprWalker, FIELD_INITIALIZER_PREFIX, Literal, Name};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{EventKind, Intrinsic, NameSet};

static REGISTRATION_VERBS: NameSet = NameSet::new(
    "route get post put patch delete websocket middleware errorhandler exception before after register on \
     subscribe listen",
);

/// Returns the names of the methods that the bodies of `members` call, if any of `members` is private.
fn collect_called_methods(members: &Bindings) -> FxHashSet<Name> {
    let has_private_member = members.keys().any(|name| name.starts_with(['_', '#']) && !name.ends_with("__"));
    let methods = members.values().filter(|_| has_private_member).filter_map(Value::as_function);
    let get_method_name = |expr: &Expr| match &expr.kind {
        ExprKind::Call { callee, .. } if let ExprKind::Member(_, name) = &callee.kind => Some(name.clone()),
        _ => None,
    };
    methods.flat_map(|method| ExprWalker::from_body(&method.function.body)).filter_map(get_method_name).collect()
}

impl Interpreter<'_> {
    fn is_property(&self, method: &Closure) -> bool {
        self.semantics.property_decorators.iter().any(|it| method.has_decorator(it))
    }

    pub(super) fn eval_class(&mut self, definition: &syntax::Class, frame: &Frame) -> Value {
        let range = frame.resolve_span(definition.span);
        let decorators: Vec<_> = definition.decorators.iter().map(|it| self.eval_expression(it, frame)).collect();
        let (mut class, mut shadowed_bases) = (Class::default(), Vec::new());
        for base in &definition.bases {
            if let ExprKind::Keyword(keyword, value) = &base.kind {
                let value = self.eval_expression(value, frame);
                self.record_uninterpreted_argument("class", keyword, &value);
                continue;
            }
            let base_range = frame.resolve_span(base.span);
            class.base_digests.push(Term::new_digest(xxh3_128(base_range.text().as_bytes()), base_range));
            let base = self.eval_expression(base, frame);
            if let Some((id, base_class)) = base.as_object().and_then(|id| Some((id, self.heap.get_class(id)?))) {
                let is_shadowed = Value::from_literal(Literal::Bool(!class.external_bases.is_empty()), &range);
                shadowed_bases.push((id, is_shadowed));
                // A shared ancestor comes after all the classes that inherit from it.
                let linearization: Vec<_> = std::iter::once(id).chain(base_class.ancestors.iter().copied()).collect();
                class.ancestors.retain(|it| !linearization.contains(it));
                class.ancestors.extend(linearization);
                class.external_bases.extend(base_class.external_bases.iter().cloned());
                continue;
            }
            let term = self.reify_value(&base);
            let generic = term.match_operator(Intrinsic::Index).and_then(<[Term]>::first).unwrap_or(&term);
            if self.semantics.record_bases.matches_term(generic) {
                // A base class that generates a constructor is stored with the decorators that do so.
                class.decorators.push(base);
            } else if !self.semantics.plain_bases.matches_term(generic) {
                class.external_bases.push(generic.clone());
            }
        }
        // An earlier external base may hide any member of a base from test code.
        for (id, is_shadowed) in shadowed_bases.iter().filter(|_| definition.bases.len() > 1) {
            let names = Vec::from_iter(self.heap.list_bindings(*id).into_iter().map(|(name, _)| name));
            self.record_implicit_value(&format!("precedence of {}", names.join(" ")), is_shadowed);
        }
        let scope = self.heap.allocate_scope(Some(frame.scope), ScopeKind::Class(Rc::new(class)), range.clone());
        self.eval_block(&definition.body, &frame.with_scope(scope));
        for (index, (name, member)) in self.heap.list_bindings(scope).into_iter().enumerate() {
            // The position of an automatically numbered member is its value.
            if let Some(call) =
                member.as_term().filter(|it| it.get_callee().and_then(Term::get_last_segment) == Some("auto"))
            {
                self.record_implicit_value(&format!("position of {name}"), &Value::from_int(index, &call.range));
            }
            if member.as_function().is_some() && self.dialect.is_implicitly_called(&name) {
                self.record_implicit_value(&name, &member);
            }
        }
        let class = self.apply_decorators(Value::Object(scope), decorators, &range);
        if self.recorder.try_depth > 0 && self.is_definition_observable(scope) {
            self.recorder.last_term = Some(self.reify_value(&class));
        }
        class
    }

    /// Returns `true` if `class` is defined while a test runs, and has an external base or a decorator, which may reject
    /// or register it.
    fn is_definition_observable(&self, class: HeapId) -> bool {
        self.heap.get_class(class).is_some_and(|it| !it.external_bases.is_empty() || !it.decorators.is_empty())
            && self.get_timestamp() >= TEST_START_TIME
            && self.recorder.callback_depth == 0
    }

    /// Records the definition of `class`, which is never referenced, as a step.
    pub(super) fn record_unused_class(&mut self, class: HeapId) {
        if self.recorder.try_depth == 0
            && self.semantics.class_definitions == ClassDefinitions::Effectful
            && self.is_definition_observable(class)
        {
            let class = self.reify_value(&Value::Object(class));
            let range = class.range.clone();
            self.record_event(Term::new_op(Intrinsic::ClassDefinition, vec![class], range), EventKind::DiscardedCall);
        }
    }

    /// Applies `decorators` to `target`. Those defined in test code are called; others are only attached.
    pub(super) fn apply_decorators(&mut self, mut target: Value, decorators: Vec<Value>, range: &SourceRange) -> Value {
        for decorator in decorators.into_iter().rev() {
            target = match &decorator {
                Value::Term(term) => {
                    self.dialect.clone().record_decorator_inputs(self, term, range);
                    self.attach_decorator(target, decorator, range)
                }
                Value::Framework(framework_value) if framework_value.kind != CoreKind::PartialApplication => {
                    self.attach_decorator(target, decorator, range)
                }
                _ => self.call_value(&decorator, Args::from_positional([target]), range),
            };
        }
        target
    }

    /// Attaches `applied_decorator` to the function or class `target` without evaluating it, or records it as a patch.
    /// For any other `target`, returns a symbolic call of the decorator.
    pub fn attach_decorator(&mut self, target: Value, applied_decorator: Value, range: &SourceRange) -> Value {
        match &target {
            Value::Function(closure) => {
                if let Some(hook) = applied_decorator
                    .as_term()
                    .filter(|it| it.get_callee().is_some_and(|it| self.semantics.patch_calls.matches_term(it)))
                {
                    let listener = self.reify_value(&target);
                    self.record_patch(hook.clone(), vec![listener], range);
                    return target;
                }
                if let Some(decorator) =
                    applied_decorator.as_term().filter(|it| self.is_registration_decorator(it, closure))
                {
                    let arguments = std::iter::once(&target).chain(&closure.decorators).map(|it| self.escape_value(it));
                    let parts = std::iter::once(decorator.clone()).chain(arguments).collect();
                    self.record_event(
                        Term::new(TermKind::Call, parts, decorator.range.clone()),
                        EventKind::DiscardedCall,
                    );
                }
                let mut closure = (**closure).clone();
                let wrapped = applied_decorator
                    .as_framework_value(CoreKind::WrapsDecorator)
                    .and_then(|framework_value| framework_value.args.get_positional(0)?.as_function());
                closure.decorators.extend(
                    wrapped
                        .iter()
                        .flat_map(|inner| &inner.decorators)
                        .filter(|it| it.as_framework_value(CoreKind::WrapsDecorator).is_none())
                        .cloned(),
                );
                closure.decorators.push(applied_decorator);
                closure.into()
            }
            Value::Object(id) if self.heap.get_class(*id).is_some() => {
                if let Some(call) = applied_decorator
                    .as_term()
                    .filter(|it| it.get_callee().is_some_and(|it| self.semantics.record_bases.matches_term(it)))
                {
                    self.record_uninterpreted_call(call);
                }
                if let Some(ScopeKind::Class(class)) = self.heap.get_scope_kind_mut(*id) {
                    Rc::make_mut(class).decorators.push(applied_decorator);
                }
                target
            }
            _ => self.call_external(&applied_decorator, &Args::from_positional([target]), range),
        }
    }

    /// Returns `true` if `decorator` registers `closure` with production code, which calls it later: a route, a
    /// listener or a subcommand.
    fn is_registration_decorator(&self, decorator: &Term, closure: &Closure) -> bool {
        let function = decorator.get_callee().unwrap_or(decorator);
        let is_defined_during_test = self.get_timestamp() >= TEST_START_TIME;
        let is_test =
            !is_defined_during_test && closure.function.name.as_ref().is_some_and(|it| it.starts_with("test"));
        let verb = function.get_last_segment().and_then(|name| name.split('_').next());
        let is_subcommand = function.args.first().is_some_and(|group| group.is_op(Intrinsic::Lambda));
        let is_registered = verb.is_some_and(|verb| REGISTRATION_VERBS.contains(verb))
            || is_subcommand
            || (is_defined_during_test && function.contains_objects);
        is_registered && !is_test && closure.owner.is_none()
    }

    /// Returns `class` and its ancestors in method resolution order.
    pub fn linearize_class(&self, class: HeapId) -> Vec<HeapId> {
        std::iter::once(class)
            .chain(self.heap.get_class(class).iter().flat_map(|it| it.ancestors.iter().copied()))
            .collect()
    }

    /// Returns the members of the module or class `scope`, including inherited ones.
    pub fn collect_members(&self, scope: HeapId) -> Bindings {
        let bindings = self.linearize_class(scope).into_iter().rev().flat_map(|id| self.heap.list_bindings(id));
        bindings.filter(|(name, _)| !name.starts_with(FIELD_INITIALIZER_PREFIX)).collect()
    }

    /// Returns the field `name` of `instance`. If it is unbound, computes it with the initializer of `class`, if any.
    /// Initializers run on first use, because they may read the fields that a constructor's parameters declare.
    fn get_or_initialize_field(
        &mut self,
        class: HeapId,
        instance: HeapId,
        name: &str,
        range: &SourceRange,
    ) -> Option<Value> {
        if let Some(field) = self.heap.get_binding(instance, name) {
            return Some(field.clone());
        }
        let owner =
            self.find_defining_class(class, name).filter(|_| self.heap.get_slot(instance).escaped_term.is_none())?;
        self.heap.get_binding(owner, name).filter(|it| it.as_function().is_none())?;
        let initializer = self.heap.get_binding(owner, &format!("{FIELD_INITIALIZER_PREFIX}{name}"))?.clone();
        self.heap.set_binding(instance, name, self.create_null(range));
        let value = self.call_with_this(&initializer, Value::Object(instance), Args::default(), range);
        self.heap.set_binding(instance, name, value.clone());
        Some(value)
    }

    /// Gives `instance` its own value of each field that `class` computes for each instance.
    fn initialize_fields(&mut self, class: HeapId, instance: HeapId, range: &SourceRange) {
        for owner in self.linearize_class(class).into_iter().rev() {
            let names = self.heap.get_scope(owner).into_iter().flat_map(|it| it.bindings.keys());
            for field in
                Vec::from_iter(names.filter_map(|it| it.strip_prefix(FIELD_INITIALIZER_PREFIX)).map(Name::from))
            {
                self.get_or_initialize_field(class, instance, &field, range);
            }
        }
    }

    /// Returns the first class in the method resolution order of `class` that defines `name`.
    pub fn find_defining_class(&self, class: HeapId, name: &str) -> Option<HeapId> {
        self.linearize_class(class).into_iter().find(|id| self.heap.get_binding(*id, name).is_some())
    }

    pub(super) fn allocate_instance(&mut self, class: HeapId, range: &SourceRange) -> HeapId {
        self.heap.allocate_scope(None, ScopeKind::Instance { class, is_test: false }, range.clone())
    }

    /// Allocates an instance of the test class `class`, which never escapes to production code as a whole.
    pub fn allocate_test_instance(&mut self, class: HeapId, range: &SourceRange) -> HeapId {
        self.heap.allocate_scope(None, ScopeKind::Instance { class, is_test: true }, range.clone())
    }

    pub(super) fn construct_instance(&mut self, class: HeapId, args: Args, range: &SourceRange) -> Value {
        if self.heap.get_class(class).is_some_and(|it| !it.external_bases.is_empty()) {
            return self.call_external(&Value::Object(class), &args, range);
        }
        let instance = self.allocate_instance(class, range);
        let mut initializer = self
            .get_declared_member(instance, self.semantics.special_methods.constructor, range)
            .map(|it| (it, args.clone()));
        if initializer.is_none() {
            let Some(fields) = self.get_record_fields(class) else {
                let has_no_arguments = args.positional.is_empty() && args.named.is_empty();
                return if has_no_arguments {
                    self.initialize_fields(class, instance, range);
                    Value::Object(instance)
                } else {
                    self.call_external(&Value::Object(class), &args, range)
                };
            };
            for (index, (name, default)) in fields.into_iter().enumerate() {
                let value = args.get(index, &name).cloned().unwrap_or_else(|| self.shallow_copy(&default));
                self.heap.set_binding(instance, name, value);
            }
            initializer = self
                .semantics
                .special_methods
                .post_constructor
                .and_then(|name| self.get_declared_member(instance, name, range))
                .map(|it| (it, Args::default()));
        }
        if let Some((initializer, args)) = initializer {
            self.call_value(&initializer, args, range);
        }
        self.initialize_fields(class, instance, range);
        Value::Object(instance)
    }

    /// Returns a term for the members of `class` that production code can use, excluding `fields`. Omits the
    /// constructor, which has already run, and the private methods that its members call, which are inlined there.
    pub(super) fn reify_class_interface(&mut self, class: HeapId, fields: &Bindings) -> Term {
        let range = self.heap.get_slot(class).range.clone();
        let mut members = self.collect_members(class);
        let called_names = collect_called_methods(&members);
        members.retain(|name, value| {
            let is_inlined_private_method = name.starts_with(['_', '#'])
                && !name.ends_with("__")
                && value.as_function().is_some()
                && called_names.contains(name);
            let is_constructor = name == self.semantics.special_methods.constructor
                || Some(name.as_str()) == self.semantics.special_methods.post_constructor;
            !(is_inlined_private_method || is_constructor || value.is_undefined() || fields.contains_key(name))
        });
        for value in members.values_mut() {
            if let Some(method) = value.as_function().filter(|it| !it.has_decorator("staticmethod")) {
                // Each method gets a separate instance, so that its writes are not visible to other methods.
                let this = self.allocate_instance(class, &range);
                self.heap.get_slot_mut(this).escaped_term =
                    Some(Term::new_op(Intrinsic::Receiver, Vec::new(), range.clone()));
                let is_getter = self.is_property(method);
                *value = Closure { this: Some(Value::Object(this)), ..(**method).clone() }.into();
                if is_getter {
                    let getter = self.reify_value(value);
                    *value = Term::new_op(Intrinsic::Getter, vec![getter.clone()], getter.range.clone()).into();
                }
            }
        }
        let mut parts = vec![self.reify_bindings(members, &range, Reification::ReadOnly)];
        let (decorators, semantics) =
            (self.heap.get_class(class).map(|it| it.decorators.clone()).unwrap_or_default(), self.semantics);
        let decorators = decorators.iter().map(|decorator| self.reify_value(decorator));
        parts.extend(
            decorators
                .filter(|decorator| !semantics.record_bases.matches_term(decorator.get_callee().unwrap_or(decorator))),
        );
        Term::new_op(Intrinsic::Class, parts, range)
    }

    /// Creates an instance of an anonymous class with `fields`, like Python's `SimpleNamespace`.
    pub fn create_namespace(&mut self, fields: &[(Name, Value)], range: &SourceRange) -> Value {
        let class = self.heap.allocate_scope(None, ScopeKind::Class(Rc::default()), range.clone());
        let instance = self.allocate_instance(class, range);
        fields.iter().for_each(|(name, value)| self.heap.set_binding(instance, name.clone(), value.clone()));
        Value::Object(instance)
    }

    /// Returns the fields of `class` and their defaults, if its constructor is generated from them.
    fn get_record_fields(&self, class: HeapId) -> Option<Vec<(Name, Value)>> {
        let linearization = self.linearize_class(class);
        let is_record = |decorator: &Value| {
            decorator
                .as_term()
                .is_some_and(|it| self.semantics.record_bases.matches_term(it.get_callee().unwrap_or(it)))
        };
        linearization
            .iter()
            .filter_map(|id| self.heap.get_class(*id))
            .find(|it| it.decorators.iter().any(is_record))?;
        Some(self.collect_members(class).into_iter().filter(|(_, value)| value.as_function().is_none()).collect())
    }

    /// Returns the field values of the record instance `id` in declaration order, as unpacking yields them.
    pub(super) fn get_field_values(&self, id: HeapId) -> Option<Vec<Value>> {
        let Some(ScopeKind::Instance { class, .. }) = self.heap.get_scope_kind(id) else { return None };
        self.get_record_fields(*class)?.iter().map(|(name, _)| self.heap.get_binding(id, name).cloned()).collect()
    }

    /// Returns the member `name` of the class or instance `id`, if test code defines it.
    pub fn get_declared_member(&mut self, id: HeapId, name: &str, range: &SourceRange) -> Option<Value> {
        let class = match self.heap.get_scope_kind(id)? {
            ScopeKind::Class(_) => id,
            &ScopeKind::Instance { class, .. } => match self.get_or_initialize_field(class, id, name, range) {
                Some(field) => return Some(field),
                None => class,
            },
            _ => return None,
        };
        self.resolve_class_member(&self.linearize_class(class), &Value::Object(id), name, range)
    }

    /// Returns `name` from the first of `classes` that defines it. Binds a method to `this`, and calls a getter.
    pub(super) fn resolve_class_member(
        &mut self,
        classes: &[HeapId],
        this: &Value,
        name: &str,
        range: &SourceRange,
    ) -> Option<Value> {
        let found = classes.iter().find_map(|class| self.heap.get_binding(*class, name))?.clone();
        let Some(method) = found.as_function() else { return Some(found) };
        let class = match this.as_object().and_then(|id| self.heap.get_scope_kind(id)) {
            Some(ScopeKind::Instance { class, .. }) => Some(Value::Object(*class)),
            _ => None,
        };
        let has_explicit_receiver = self.semantics.receiver_binding == ReceiverBinding::FirstParameter;
        let receiver = match class {
            _ if has_explicit_receiver && method.has_decorator("staticmethod") => None,
            class if method.has_decorator("classmethod") => class.or_else(|| Some(this.clone())),
            None if has_explicit_receiver => None,
            _ => Some(this.clone()),
        };
        let is_property = receiver.is_some() && self.is_property(method);
        let method = Closure { this: receiver, ..(**method).clone() };
        Some(if is_property { self.call_closure(&method, Args::default(), range) } else { method.into() })
    }
}

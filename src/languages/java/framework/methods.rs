//! Dispatches method and constructor calls.

use std::rc::Rc;

use super::classes::JavaClass;
use super::fluent_assertions::call_symbolic_method;
use super::{
    FrameworkKind, JavaDialect, MethodCall, assertions, create_operation, create_reference, library,
    record_framework_effect, static_types,
};
use crate::interpreter::{Args, FrameworkValue, Interpreter, ScopeKind, Value};
use crate::languages::java::imports::{is_standard_package, split_package};
use crate::languages::java::syntax::{CONSTRUCTOR, Method};
use crate::syntax::{Literal, Name, SequenceKind};
use crate::trace::GuardKind;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::text::split_words;

/// A method and the class that declares it.
#[derive(Clone)]
pub struct MethodHandle {
    pub owner: Rc<JavaClass>,
    pub index: usize,
}

impl MethodHandle {
    pub fn get_method(&self) -> &Method {
        &self.owner.get_declaration().methods[self.index]
    }

    pub fn invoke_method(
        &self,
        interpreter: &mut Interpreter,
        this: &Value,
        mut args: Args,
        range: &SourceRange,
    ) -> Value {
        let method = self.get_method();
        // An array in the position of a variadic parameter supplies its items.
        if method.is_variadic()
            && args.positional.len() == method.parameters.len()
            && let Some(items) = args
                .positional
                .last()
                .filter(|it| it.as_object().is_some())
                .cloned()
                .and_then(|it| interpreter.get_known_items(&it))
        {
            args.positional.pop();
            args.positional.extend(items);
        }
        self.owner.call_function(
            interpreter,
            &method.function,
            (!method.modifiers.is_static).then_some(this),
            args,
            range,
        )
    }
}

/// Returns the methods of `lineage` that satisfy `predicate` and that no earlier class overrides.
pub fn list_methods(lineage: &[Rc<JavaClass>], predicate: impl Fn(&Method) -> bool) -> Vec<MethodHandle> {
    let mut handles = Vec::new();
    for (depth, owner) in lineage.iter().enumerate() {
        for (index, method) in
            owner.get_declaration().methods.iter().enumerate().filter(|(_, it)| it.has_body && predicate(it))
        {
            let overrides = |other: &Method| {
                other.has_body && other.name == method.name && other.format_signature() == method.format_signature()
            };
            if !lineage[..depth].iter().any(|it| it.get_declaration().methods.iter().any(overrides)) {
                handles.push(MethodHandle { owner: owner.clone(), index });
            }
        }
    }
    handles
}

/// Returns `false` if `argument` is certain not to have the type `type_name`.
fn may_have_type(argument: &Value, type_name: &str) -> bool {
    let is_text = matches!(type_name, "String" | "CharSequence");
    let is_primitive = matches!(type_name, "int" | "long" | "short" | "byte" | "double" | "float" | "char" | "boolean");
    match argument.as_term().map(|it| it.as_literal()) {
        None => !is_text && !is_primitive,
        Some(Some(Literal::String(_) | Literal::Null)) if is_primitive => false,
        Some(Some(Literal::Null) | None) => true,
        Some(Some(Literal::String(_))) => !type_name.ends_with("[]"),
        Some(Some(_)) => !is_text && !type_name.ends_with("[]"),
    }
}

fn accepts_arguments(method: &Method, args: &[Value]) -> bool {
    let has_arity =
        args.len() == method.parameters.len() || (method.is_variadic() && args.len() + 1 >= method.parameters.len());
    args.iter().any(Value::is_spread)
        || (has_arity
            && args.iter().zip(&method.parameters).all(|(argument, it)| may_have_type(argument, &it.type_name)))
}

/// Calls the method of `lineage` that `call` selects. The static types of arguments are unknown, so each overload
/// that may apply runs under a condition of its own.
fn call_overloads(
    dialect: &JavaDialect,
    interpreter: &mut Interpreter,
    lineage: &[Rc<JavaClass>],
    this: &Value,
    call: &MethodCall,
) -> Option<Value> {
    fn call_each(
        dialect: &JavaDialect,
        interpreter: &mut Interpreter,
        first: &MethodHandle,
        rest: &[MethodHandle],
        this: &Value,
        call: &MethodCall,
    ) -> Value {
        let invoke = |it: &mut Interpreter| dialect.call_helper(it, first, this, call);
        let Some((next, rest)) = rest.split_first().filter(|_| !interpreter.is_fuel_exhausted()) else {
            return invoke(interpreter);
        };
        let types =
            first.get_method().parameters.iter().map(|it| Term::new_string(it.type_name.clone(), call.range.clone()));
        let condition = create_operation("overload", types.collect(), call.range);
        interpreter.eval_conditional(&condition.into(), invoke, |it| call_each(dialect, it, next, rest, this, call))
    }
    let mut candidates =
        list_methods(lineage, |it| it.name == *call.name && accepts_arguments(it, &call.args.positional));
    candidates.sort_by_cached_key(|it| it.get_method().format_signature());
    let (first, rest) = candidates.split_first()?;
    Some(call_each(dialect, interpreter, first, rest, this, call))
}

impl JavaDialect {
    /// Evaluates `call` on `methods`, the value of `Builtin::Methods` or `Builtin::SuperMethods`.
    pub(super) fn dispatch_call(
        &self,
        interpreter: &mut Interpreter,
        methods: &FrameworkValue,
        call: &MethodCall,
    ) -> Value {
        let (context, this, receiver) =
            (&methods.args.positional[0], &methods.args.positional[1], methods.args.get_positional(2));
        let (Some(class), None) = (self.find_class(interpreter, context), receiver) else {
            return self.call_method(interpreter, receiver.unwrap_or(this), call);
        };
        match (methods.kind == FrameworkKind::SuperMethods, call.name == CONSTRUCTOR) {
            (true, true) => self.construct_base(interpreter, &class, this, call),
            (false, true) => self.construct_object(interpreter, &class, this, call),
            (true, false) => {
                let lineage = self.list_lineage(interpreter, &class);
                let inherited = call_overloads(self, interpreter, lineage.get(1..).unwrap_or_default(), this, call);
                return inherited.unwrap_or_else(|| call_external_method(interpreter, this, call));
            }
            (false, false) => return self.call_unqualified(interpreter, &class, this, call),
        }
        interpreter.create_null(call.range)
    }

    fn call_unqualified(
        &self,
        interpreter: &mut Interpreter,
        class: &Rc<JavaClass>,
        this: &Value,
        call: &MethodCall,
    ) -> Value {
        for (context, instance) in class.list_contexts(this) {
            let mut lineage = self.list_lineage(interpreter, &context);
            if lineage.iter().any(|it| it.get_declaration().methods.iter().any(|method| method.name == *call.name)) {
                // Static and private methods are not virtual.
                let is_virtual = !list_methods(&lineage, |it| it.name == *call.name)
                    .iter()
                    .any(|it| it.get_method().modifiers.is_static || it.get_method().modifiers.is_private);
                if let Some(dynamic_class) = self.find_instance_class(interpreter, &instance).filter(|_| is_virtual) {
                    lineage = self.list_lineage(interpreter, &dynamic_class);
                }
                let declared = call_overloads(self, interpreter, &lineage, &instance, call);
                return declared.unwrap_or_else(|| call_external_method(interpreter, &instance, call));
            }
        }
        if let Some(owner) = self.find_static_import(interpreter, class, call.name, call.callee_range) {
            return self.call_method(interpreter, &owner, call);
        }
        let wildcards = class.file.unit.imports.iter().filter(|it| it.is_static && it.is_wildcard);
        let mut libraries: Vec<_> = wildcards
            .filter_map(|it| {
                Some(self.resolve_qualified_type(interpreter, &it.name, call.callee_range).as_qualified_name()?.clone())
            })
            .collect();
        libraries.retain(|it| it.split_module().is_none());
        let bases = class.list_external_bases(interpreter);
        let base_names = bases.iter().filter_map(Term::as_qualified_name);
        libraries.extend(base_names.filter(|it| it.as_str() == "Assertions" || it.ends_with(".Assert")).cloned());
        libraries.dedup();
        let is_inherited = !bases.is_empty();
        let owner = match assertions::guess_library(call.name, &libraries) {
            Some(library) => create_reference(library, call.callee_range),
            None if is_inherited || libraries.is_empty() => this.clone(),
            None => create_reference("static", call.callee_range),
        };
        self.call_method(interpreter, &owner, call)
    }

    /// Returns the type from which the file of `class` imports the static member `name`. Wildcard imports of
    /// libraries are ignored, because their members are unknown.
    pub(super) fn find_static_import(
        &self,
        interpreter: &mut Interpreter,
        class: &JavaClass,
        name: &str,
        range: &SourceRange,
    ) -> Option<Value> {
        let imports = || class.file.unit.imports.iter().filter(|it| it.is_static);
        if let Some((owner, _)) = imports()
            .filter(|it| !it.is_wildcard)
            .filter_map(|it| it.name.rsplit_once('.'))
            .find(|(_, member)| *member == name)
        {
            return Some(self.resolve_qualified_type(interpreter, owner, range));
        }
        imports().filter(|it| it.is_wildcard && !is_standard_package(split_package(&it.name).0)).find_map(|import| {
            let owner = self.resolve_qualified_type(interpreter, &import.name, range);
            let is_declared = match self.find_class(interpreter, &owner) {
                Some(owner) => self.list_lineage(interpreter, &owner).iter().map(|it| it.get_declaration()).any(|it| {
                    it.methods.iter().any(|it| it.name == name) || it.fields.iter().any(|it| it.name == name)
                }),
                None => {
                    split_words(&interpreter.project.load_source(owner.as_qualified_name()?.split_module()?.0)?.text)
                        .any(|word| word == name)
                }
            };
            is_declared.then_some(owner)
        })
    }

    fn call_method(&self, interpreter: &mut Interpreter, receiver: &Value, call: &MethodCall) -> Value {
        let Some(class) =
            self.find_class(interpreter, receiver).or_else(|| self.find_instance_class(interpreter, receiver))
        else {
            let is_rule = |it: &Term| it.match_call("ExpectedException.none").is_some();
            if call.name.starts_with("expect") && receiver.as_term().is_some_and(|it| it.contains_term(is_rule)) {
                // The rule may accept the failure of any later assertion.
                self.0.expects_exception.set(true);
                interpreter.add_test_guard(&Term::new_op(
                    GuardKind::ExceptionSuppressed,
                    Vec::new(),
                    call.range.clone(),
                ));
            }
            static_types::record_boxed_integers(interpreter, receiver, call);
            return call_library_method(interpreter, receiver, call);
        };
        self.initialize_class(interpreter, &class);
        let (lineage, constants) = (self.list_lineage(interpreter, &class), &class.get_declaration().enum_constants);
        if let Some(result) = call_overloads(self, interpreter, &lineage, receiver, call) {
            return result;
        }
        match (call.name.as_str(), &call.args.positional[..]) {
            ("values", []) if !constants.is_empty() => {
                let items = constants.iter().map(|name| interpreter.get_member(receiver, name, call.range)).collect();
                interpreter.create_list(SequenceKind::List, items, call.range)
            }
            // A method reference such as `Row::price` takes its receiver as the first argument.
            (_, [first, rest @ ..])
                if receiver.as_object() == Some(class.id) && self.find_instance_class(interpreter, first).is_some() =>
            {
                self.call_method(
                    interpreter,
                    first,
                    &MethodCall { args: Args::from_positional(rest.to_vec()), ..*call },
                )
            }
            // A static method that is not declared is generated, as Lombok's `builder` is, and may read any field.
            _ if receiver.as_object() == Some(class.id)
                && !class.get_declaration().modifiers.annotations.is_empty() =>
            {
                let literal = self.create_class_literal(interpreter, receiver, call.range);
                call_external_method(interpreter, &literal, call)
            }
            _ => call_external_method(interpreter, receiver, call),
        }
    }

    /// Evaluates `new target(args)` in the code of the class and instance in `context`.
    pub(super) fn instantiate_type(
        &self,
        interpreter: &mut Interpreter,
        context: (&Rc<JavaClass>, &Value),
        target: &Value,
        args: Args,
        range: &SourceRange,
    ) -> Value {
        let Some(class) = self.find_class(interpreter, target) else {
            let args = library::spread_variadic_array(interpreter, target, CONSTRUCTOR, args);
            let args = library::resolve_resources(interpreter, args, range);
            return interpreter.call_value(target, args, range);
        };
        if let Some(outer) = class.outer.as_ref().filter(|_| !class.get_declaration().is_local) {
            let mut contexts = context.0.list_contexts(context.1).into_iter();
            class.outer_instance.replace(
                contexts
                    .find(|(it, _)| interpreter.linearize_class(it.id).contains(&outer.id))
                    .map(|(_, instance)| instance),
            );
        }
        let id = interpreter.heap.allocate_scope(
            None,
            ScopeKind::Instance { class: class.id, is_test: false },
            range.clone(),
        );
        let mut metadata = class.list_external_bases(interpreter);
        for owner in self.list_lineage(interpreter, &class) {
            let declaration = owner.get_declaration();
            for modifiers in declaration.methods.iter().map(|it| &it.modifiers).chain([&declaration.modifiers]) {
                metadata.extend(self.eval_unmodelled_annotations(interpreter, &owner, modifiers));
            }
        }
        if !metadata.is_empty() {
            interpreter.heap.set_binding(
                id,
                "<metadata>",
                Term::new(TermKind::List(SequenceKind::Set), metadata, range.clone()).into(),
            );
        }
        self.construct_object(
            interpreter,
            &class,
            &Value::Object(id),
            &MethodCall { name: &CONSTRUCTOR.into(), args, callee_range: range, range },
        );
        Value::Object(id)
    }

    pub(super) fn construct_object(
        &self,
        interpreter: &mut Interpreter,
        class: &Rc<JavaClass>,
        this: &Value,
        call: &MethodCall,
    ) {
        self.initialize_class(interpreter, class);
        if call_overloads(self, interpreter, std::slice::from_ref(class), this, call).is_none() {
            self.construct_base(interpreter, class, this, call);
        }
    }

    /// Runs the constructor of the superclass of `class`, and then the field initializers of `class`.
    fn construct_base(&self, interpreter: &mut Interpreter, class: &JavaClass, this: &Value, call: &MethodCall) {
        match (self.list_lineage(interpreter, class).get(1), this.as_object()) {
            (Some(base), _) => self.construct_object(interpreter, base, this, call),
            (None, Some(id)) if !call.args.positional.is_empty() => {
                let state = interpreter.call_external(&create_reference("Object", call.range), &call.args, call.range);
                // No claim includes the test instance, so the arguments of `super(..)` are recorded as an effect.
                if let Some(ScopeKind::Instance { is_test: true, .. }) = interpreter.heap.get_scope_kind(id) {
                    let term = interpreter.reify_value(&state);
                    record_framework_effect(interpreter, term, call.range);
                }
                interpreter.heap.set_binding(id, "<inherited state>", state);
            }
            _ => {}
        }
        self.initialize_fields(interpreter, class, this);
    }

    /// Makes the running test depend on every member or type that the identifier `name` may denote in `class`.
    pub(super) fn record_mention(
        &self,
        interpreter: &mut Interpreter,
        class: &Rc<JavaClass>,
        this: &Value,
        name: &Name,
        range: &SourceRange,
    ) {
        let value = self.resolve_name(interpreter, class, this, name, range);
        let mut values = vec![self.create_class_literal(interpreter, &value, range)];
        let imported =
            self.find_static_import(interpreter, class, name, range).and_then(|it| self.find_class(interpreter, &it));
        for (context, instance) in class.list_contexts(this).into_iter().chain(imported.map(|it| (it, this.clone()))) {
            for handle in list_methods(&self.list_lineage(interpreter, &context), |it| it.name == *name) {
                values.push(handle.owner.create_closure(interpreter, &handle.get_method().function, Some(&instance)));
            }
        }
        let terms = values.iter().map(|it| interpreter.escape_value(it)).collect();
        record_framework_effect(interpreter, create_operation("mention", terms, range), range);
    }
}

/// Calls a method that `receiver` inherits from outside test code.
fn call_external_method(interpreter: &mut Interpreter, receiver: &Value, call: &MethodCall) -> Value {
    if call.name == "failWithMessage" {
        interpreter.record_failure(call.range);
        return interpreter.create_null(call.range);
    }
    let receiver = interpreter.escape_value(receiver);
    call_library_method(interpreter, &receiver.into(), call)
}

/// Calls a method of `receiver`, which is not a value of test code. The name of the method may imply a check.
fn call_library_method(interpreter: &mut Interpreter, receiver: &Value, call: &MethodCall) -> Value {
    let checked = receiver.as_term().and_then(|term| call_symbolic_method(interpreter, term, call));
    checked.unwrap_or_else(|| library::call_method(interpreter, receiver, call))
}

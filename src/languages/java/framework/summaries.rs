//! Replaces the calls of helpers that are too costly to inline by a digest of the test code that they reach.
//!
//! A pass over a file finds such helpers and is then repeated. The set is constant during a pass, so it does not
//! depend on the order of the tests.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::classes::{JavaClass, create_token_digest, has_test_annotation};
use super::methods::MethodHandle;
use super::{JavaDialect, MethodCall, create_operation};
use crate::interpreter::{Interpreter, Value};
use crate::languages::java::imports::is_type_name;
use crate::languages::java::syntax::{CONSTRUCTOR, LEXER_RULES, Variable};
use crate::syntax::tokens::{Lexer, TokenKind, get_token_text};
use crate::syntax::{Name, Span};
use crate::trace::term::{Term, TermKind};
use crate::trace::{Intrinsic, NameSet};

/// The number of names and calls that one call of a helper may evaluate.
const MAX_HELPER_COST: usize = 3000;
const MAX_PASSES: usize = 10;
static ASSERTION_NAMES: NameSet = NameSet::new("assert* verify* expect* andExpect* check* fail then await throw");
static MUTABLE_TYPES: NameSet = NameSet::new("List Set Map Queue Deque Collection Array* Hash* Atomic* StringBu*");

/// The path of a file and the offset of a declaration in it.
type DeclarationKey = (String, u32);

#[derive(Default)]
pub struct HelperCosts {
    /// The helpers that were costly in an earlier pass, and are no longer inlined.
    summarized: FxHashSet<DeclarationKey>,
    /// The helpers that `add_cost` has found too costly in the current pass.
    costly: FxHashSet<DeclarationKey>,
    /// The running helpers, outermost first, each with the `total_cost` at its start.
    call_stack: Vec<(DeclarationKey, usize)>,
    total_cost: usize,
    pass_count: usize,
    /// Whether the running test has called a costly helper, so that its trace is incomplete.
    pub is_aborted: bool,
    /// The cached summaries, keyed by the helper and the class of its receiver.
    summaries: FxHashMap<[DeclarationKey; 2], Rc<Summary>>,
}

impl HelperCosts {
    /// Counts one name or call. If the outermost running helper exceeds_limit `MAX_HELPER_COST`, aborts the test and marks
    /// the innermost helper that has used more than half of that limit as costly.
    pub fn add_cost(&mut self) {
        self.total_cost += 1;
        let exceeds_limit = |start: usize, limit| self.total_cost - start > limit;
        if !self.is_aborted
            && self.pass_count < MAX_PASSES
            && self.call_stack.first().is_some_and(|(_, start)| exceeds_limit(*start, MAX_HELPER_COST))
            && let Some((helper, _)) =
                self.call_stack.iter().rfind(|(_, start)| exceeds_limit(*start, MAX_HELPER_COST / 2))
        {
            self.costly.insert(helper.clone());
            self.is_aborted = true;
        }
    }

    /// Returns `true` if the pass found no costly helper, so that its traces are complete.
    pub fn finish_pass(&mut self) -> bool {
        let is_complete = self.costly.is_empty();
        self.summarized.extend(self.costly.drain());
        (self.pass_count, self.is_aborted) = (self.pass_count + 1, false);
        is_complete
    }
}

/// The test code that a helper may run.
#[derive(Default)]
struct Summary {
    digest: u128,
    names: FxHashSet<Name>,
    assigned_names: FxHashSet<Name>,
    /// The path and the type index of each class.
    classes: Vec<(String, usize)>,
}

fn get_declaration_key(class: &JavaClass, span: Span) -> DeclarationKey {
    (class.file.source.path.clone(), span.start)
}

/// Returns the spans of the parts of `class` that code with the identifiers `names` may run.
fn list_reached_spans(interpreter: &Interpreter, class: &JavaClass, names: &FxHashSet<Name>) -> Vec<Span> {
    let declaration = class.get_declaration();
    // Libraries and generated code use members without naming them.
    let has_implicit_uses = !declaration.modifiers.annotations.is_empty()
        || !declaration.enum_constants.is_empty()
        || !class.list_external_bases(interpreter).is_empty();
    if has_implicit_uses && !declaration.methods.iter().any(has_test_annotation) {
        return vec![declaration.span];
    }
    let is_reached = |name: &Name| names.contains(name) || ["", CONSTRUCTOR, "equals"].contains(&name.as_str());
    let methods = declaration.methods.iter().filter(|it| is_reached(&it.name)).map(|it| it.function.span);
    methods.chain(declaration.fields.iter().filter(|it| is_reached(&it.name)).map(|it| it.span)).collect()
}

fn is_mutable(field: &Variable) -> bool {
    !field.modifiers.is_static || !field.modifiers.is_final || MUTABLE_TYPES.contains(&field.type_name)
}

impl JavaDialect {
    /// Inlines `helper`, or calls its summary if an earlier pass found it too costly.
    pub(super) fn call_helper(
        &self,
        interpreter: &mut Interpreter,
        helper: &MethodHandle,
        this: &Value,
        call: &MethodCall,
    ) -> Value {
        let invoke =
            |interpreter: &mut Interpreter| helper.invoke_method(interpreter, this, call.args.clone(), call.range);
        let (key, mut costs) =
            (get_declaration_key(&helper.owner, helper.get_method().function.span), self.0.costs.borrow_mut());
        if costs.is_aborted {
            return interpreter.create_null(call.range);
        }
        if call.name == CONSTRUCTOR || costs.summarized.contains(&key) {
            drop(costs);
            let is_constructor = call.name == CONSTRUCTOR;
            return if is_constructor {
                invoke(interpreter)
            } else {
                self.call_summary(interpreter, helper, this, call)
            };
        }
        let start = costs.total_cost;
        costs.call_stack.push((key, start));
        drop(costs);
        let result = invoke(interpreter);
        self.0.costs.borrow_mut().call_stack.pop();
        result
    }

    /// Records a call of `helper` that receives the arguments of `call` and the mutable fields that it may use.
    fn call_summary(
        &self,
        interpreter: &mut Interpreter,
        helper: &MethodHandle,
        this: &Value,
        call: &MethodCall,
    ) -> Value {
        let class = self.find_instance_class(interpreter, this).unwrap_or_else(|| helper.owner.clone());
        let (span, range) = (helper.get_method().function.span, call.range);
        let key = [get_declaration_key(&helper.owner, span), get_declaration_key(&class, class.get_declaration().span)];
        let cached = self.0.costs.borrow().summaries.get(&key).cloned();
        let summary = cached.unwrap_or_else(|| Rc::new(self.summarize_helper(interpreter, helper, &class)));
        self.0.costs.borrow_mut().summaries.insert(key, summary.clone());

        let (mut args, mut assigned_fields) = (call.args.clone(), Vec::new());
        for (path, index) in &summary.classes {
            let Some(file) = self.load_file(interpreter.project, path) else { continue };
            let fields = file.unit.types[*index].fields.iter();
            for field in fields.filter(|it| is_mutable(it) && summary.names.contains(&it.name)) {
                let owner = match field.modifiers.is_static {
                    true => self.load_class(interpreter, &file, *index).map(|it| Value::Object(it.static_scope)),
                    false if helper.get_method().modifiers.is_static => None,
                    false => self.find_field_owner(interpreter, &class, this, &field.name, range),
                };
                let Some(owner) = owner else { continue };
                args.named.push((field.name.clone(), interpreter.get_member(&owner, &field.name, range)));
                if !field.modifiers.is_final && summary.assigned_names.contains(&field.name) {
                    assigned_fields.push((owner, field.name.clone()));
                }
            }
        }
        let digest = Term::new_digest(summary.digest, helper.owner.resolve_span(span));
        let result = interpreter.call_external(&create_operation("helper", vec![digest], range).into(), &args, range);
        let term = interpreter.reify_value(&result);
        if summary.names.iter().any(|name| ASSERTION_NAMES.contains(name)) {
            let assertion = Term::new_op(Intrinsic::AssertionCall, vec![term.clone()], range.clone());
            interpreter.record_assertion(&assertion, range);
        }
        for (owner, name) in assigned_fields {
            let value = Term::new(TermKind::Member(name.clone()), vec![term.clone()], range.clone());
            interpreter.set_member(&owner, &name, value.into(), range);
        }
        result
    }

    /// Follows identifiers from `helper`, which runs on an instance of `receiver_class`, until no member is new.
    fn summarize_helper(
        &self,
        interpreter: &mut Interpreter,
        helper: &MethodHandle,
        receiver_class: &Rc<JavaClass>,
    ) -> Summary {
        let (mut summary, mut visited, mut resolved) = (Summary::default(), FxHashSet::default(), FxHashSet::default());
        let mut classes: Vec<Rc<JavaClass>> = Vec::new();
        let mut pending_classes = vec![helper.owner.clone(), receiver_class.clone()];
        let mut pending_spans = vec![(helper.owner.clone(), helper.get_method().function.span)];
        while !pending_spans.is_empty() || !pending_classes.is_empty() {
            for (class, span) in
                pending_spans.drain(..).filter(|(class, span)| visited.insert(get_declaration_key(class, *span)))
            {
                let range = class.resolve_span(span);
                let tokens: Vec<_> = Lexer::new(range.text(), &LEXER_RULES).collect();
                summary.digest = summary.digest.wrapping_add(create_token_digest(range.clone()).hash);
                for (index, token) in tokens.iter().enumerate().filter(|(_, it)| it.kind == TokenKind::Identifier) {
                    let (name, next) = (Name::from(token.text), get_token_text(&tokens, index + 1));
                    if "=+-*/|&".contains(next) || "+-".contains(get_token_text(&tokens, index.wrapping_sub(1))) {
                        summary.assigned_names.insert(name.clone());
                    }
                    if resolved.insert((class.id, name.clone())) {
                        let imported = self.find_static_import(interpreter, &class, &name, &range);
                        let named_type =
                            is_type_name(&name).then(|| self.find_simple_type(interpreter, &class, &name, &range));
                        for value in imported.into_iter().chain(named_type.flatten()) {
                            let hash = value.as_qualified_name().map_or(0, |it| xxh3_128(it.as_bytes()));
                            summary.digest = summary.digest.wrapping_add(hash);
                            pending_classes.extend(self.find_class(interpreter, &value));
                        }
                    }
                    summary.names.insert(name);
                }
            }
            while let Some(class) = pending_classes.pop() {
                if classes.iter().all(|it| it.id != class.id) {
                    pending_classes
                        .extend(self.list_lineage(interpreter, &class).into_iter().chain(class.outer.clone()));
                    classes.push(class);
                }
            }
            for class in &classes {
                let spans = list_reached_spans(interpreter, class, &summary.names).into_iter();
                let new_spans = spans.filter(|it| !visited.contains(&get_declaration_key(class, *it)));
                pending_spans.extend(new_spans.map(|it| (class.clone(), it)));
                let members = class.file.unit.types.iter().enumerate();
                let named =
                    members.filter(|(_, it)| it.outer_index == Some(class.index) && summary.names.contains(&it.name));
                let loaded = named.filter_map(|(index, _)| self.load_class(interpreter, &class.file, index));
                pending_classes.extend(loaded.filter(|member| classes.iter().all(|it| it.id != member.id)));
            }
        }
        summary.classes = classes.iter().map(|it| (it.file.source.path.clone(), it.index)).collect();
        summary
    }
}

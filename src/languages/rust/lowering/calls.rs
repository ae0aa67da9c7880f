//! Lowers function and method calls.

use super::Lowerer;
use super::builtins::{Builtin, METHOD_PREFIX, create_method_call};
use super::control_flow::is_failure;
use super::expressions::detach_value;
use super::paths::{Path, create_type_argument};
use crate::interpreter::lookup_by_name;
use crate::languages::rust::crates::{AssociatedItem, Namespace};
use crate::languages::rust::syntax::items::ItemKind;
use crate::languages::rust::syntax::kinds::{Field, Kind, Node, strip_parentheses};
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, to_name};
use crate::syntax::build::{create_call_expr, create_name_expr};
use crate::syntax::{Expr, ExprKind, Literal, Name, SequenceKind, Span};
use crate::trace::NameSet;

/// Functions whose generic arguments only name the type of their result, as an annotation does.
static ANNOTATED_FUNCTIONS: NameSet =
    NameSet::new("collect sum product into Vec HashMap HashSet BTreeMap BTreeSet Box Ok Err Some");
/// Functions whose behavior depends on the type of their result.
static POLYMORPHIC_FUNCTIONS: NameSet = NameSet::new("parse try_into from_str from_slice from_value from_reader");
/// Methods that are assumed to take no mutable reference.
static READ_ONLY_METHODS: NameSet = NameSet::new(
    "len is_* contains* starts_with ends_with iter into_iter first last get clone to_* as_str as_slice as_bytes as_ref unwrap* expect trim",
);
/// `get(0)` is `first()`, and `nth(0)` is `next()`.
const FIRST_ITEM_METHODS: &[(&str, &str)] = &[("get", "first"), ("nth", "next")];

impl Lowerer<'_> {
    pub(super) fn lower_call(&mut self, node: Node, span: Span) -> Option<Expr> {
        let (callee, arguments) =
            (strip_parentheses(node.get_field(Field::Function)?), node.get_field(Field::Arguments)?);
        arguments.find_child(Kind::AttributeItem).is_none().then_some(())?;
        let function =
            callee.get_field(Field::Function).filter(|_| callee.kind() == Kind::GenericFunction).unwrap_or(callee);
        if function.kind() == Kind::FieldExpression
            && node.get_field(Field::Function)?.kind() != Kind::ParenthesizedExpression
        {
            let types = callee
                .get_field(Field::TypeArguments)
                .map(|it| self.code.slice(it.range().start + 1..it.range().end - 1));
            return self.lower_method_call(
                function,
                arguments,
                &types.map(|it| it.split(Context::Declaration)).unwrap_or_default(),
                span,
            );
        }
        let is_path = matches!(function.kind(), Kind::Identifier | Kind::ScopedIdentifier | Kind::SelfValue);
        let Some(path) = is_path.then(|| Path::parse(&self.get_code(callee))).flatten() else {
            return Some(create_call_expr(self.lower_expression(callee), self.lower_children(arguments), span));
        };
        let (callee, mut args) =
            (self.lower_path(&path.segments, Namespace::Value, path.span), self.lower_children(arguments));
        let struct_type = self.resolve_path(&path.segments, Namespace::Value);
        if struct_type.members.is_empty()
            && struct_type.as_test_code().is_some_and(|it| it.item.kind == ItemKind::Struct)
        {
            return Some(ExprKind::StructLiteral(Box::new(callee), args).with_span(span));
        }
        if !path.segments.iter().any(|it| ANNOTATED_FUNCTIONS.contains(it)) {
            args.extend(self.lower_call_types(&path.type_arguments, span));
        }
        Some(create_call_expr(callee, args, span))
    }

    /// Returns the generic arguments of the call at `span`: `types`, or else the one that a `let` implies.
    fn lower_call_types(&mut self, types: &[Snippet], span: Span) -> Vec<Expr> {
        match self.inferred_type.take_if(|(call_span, _)| *call_span == span) {
            Some((_, inferred)) if types.is_empty() => vec![create_type_argument(0, inferred)],
            _ => self.lower_type_arguments(types),
        }
    }

    /// Records `annotation` as the generic argument of `value` if that is a call such as `text.parse().unwrap()`.
    pub(super) fn infer_call_type(&mut self, value: Node, annotation: Node) -> Option<()> {
        let get_name = |call: Node<'_>| {
            let callee = call.get_field(Field::Function)?;
            Some(to_name(callee.get_field(Field::Field).or(callee.get_field(Field::Name)).unwrap_or(callee).text()))
        };
        let mut annotation = self.get_code(annotation);
        let call = match value.kind() {
            Kind::TryExpression => value.first_child()?,
            // A const generic argument is a value: `let ring: Ring<3> = Ring::new()` calls `Ring::<3>::new()`.
            Kind::CallExpression
                if value.get_field(Field::Function)?.kind() == Kind::ScopedIdentifier
                    && let Some(path) = Path::parse(&annotation)
                    && value.text().starts_with(path.segments[0].as_str())
                    && let Some(constant) =
                        path.type_arguments.iter().find(|it| it.text().starts_with(char::is_numeric)) =>
            {
                self.inferred_type = Some((self.get_span(value), self.lower_type(constant)));
                return Some(());
            }
            _ if get_name(value)? == "collect" => {
                self.inferred_type = Some((self.get_span(value), lower_set_type(&annotation)?));
                return Some(());
            }
            _ if matches!(get_name(value)?.as_str(), "unwrap" | "expect") => {
                value.get_field(Field::Function)?.get_field(Field::Value)?
            }
            _ => {
                annotation = Path::parse(&annotation)?.type_arguments.into_iter().next()?;
                value
            }
        };
        POLYMORPHIC_FUNCTIONS.contains(&get_name(call)?).then_some(())?;
        self.inferred_type = Some((self.get_span(call), self.lower_type(&annotation)));
        Some(())
    }

    fn lower_method_call(&mut self, callee: Node, arguments: Node, types: &[Snippet], span: Span) -> Option<Expr> {
        let (receiver, name) = (callee.get_field(Field::Value)?, to_name(callee.get_field(Field::Field)?.text()));
        let first_item_method = lookup_by_name(FIRST_ITEM_METHODS, &name).filter(|_| arguments.text() == "(0)");
        let name = first_item_method.map_or(name, Name::from);
        let receiver = if READ_ONLY_METHODS.contains(&name) {
            self.lower_expression(receiver)
        } else if self.match_reused_clone(receiver).is_some_and(|variable| self.is_mutable_variable(variable)) {
            detach_value(self.lower_expression(receiver))
        } else {
            self.lower_mutable_borrow(receiver)
        };
        let mut args = vec![receiver];
        let candidates = self.list_method_candidates(&name, span);
        // The message of `expect` is not evaluated, like that of an assertion.
        let is_message =
            matches!(name.as_str(), "expect" | "expect_err") && candidates.is_empty() && is_failure_message(arguments);
        if !is_message && first_item_method.is_none() {
            args.extend(self.lower_children(arguments));
        }
        if name == "unwrap_or_else"
            && args.pop_if(|it| matches!(&it.kind, ExprKind::Function(it) if is_failure(&it.body))).is_some()
        {
            return Some(create_method_call("unwrap", args, span));
        }
        if !ANNOTATED_FUNCTIONS.contains(&name) {
            args.extend(self.lower_call_types(types, span));
        } else if name == "collect" {
            let inferred = self.inferred_type.take_if(|(call_span, _)| *call_span == span).map(|(_, set)| set);
            args.extend(types.first().and_then(lower_set_type).or(inferred).map(|set| create_type_argument(0, set)));
        }
        let method = create_name_expr(&[METHOD_PREFIX, &name].concat(), self.get_span(callee));
        if candidates.is_empty() {
            let call = create_call_expr(method, args, span);
            let result_type = types.first().filter(|_| ANNOTATED_FUNCTIONS.contains(&name));
            return Some(match result_type {
                Some(annotation) => self.apply_result_type(call, annotation),
                None => call,
            });
        }
        args.splice(..0, [ExprKind::List(SequenceKind::List, candidates).with_span(span), method]);
        Some(Builtin::Dispatch.call(args, span))
    }

    /// Returns a tuple for each method `name` of test code: its struct if test code defines that, the method, and
    /// whether production code may define the method for other types.
    fn list_method_candidates(&self, name: &str, span: Span) -> Vec<Expr> {
        let is_method = |it: &&AssociatedItem| {
            let item = &it.declaration.item;
            item.name == name
                && item.code.tokenize().iter().skip_while(|it| it.text != "(").take(5).any(|it| it.text == "self")
        };
        let lower_candidate = |candidate: &AssociatedItem| {
            let owner = self.resolver.resolve_path(
                &candidate.declaration.module,
                &[candidate.get_owner_name().into()],
                Namespace::Type,
            );
            let owner = owner.as_test_code().filter(|it| it.item.kind == ItemKind::Struct);
            let parts = vec![
                owner.map_or(Literal::Null.with_span(span), |it| self.create_item_variable(it, span)),
                self.create_item_variable(&candidate.declaration, span),
                Literal::Bool(candidate.is_interface).with_span(span),
            ];
            ExprKind::List(SequenceKind::Tuple, parts).with_span(span)
        };
        self.resolver.list_associated_items(&self.module).iter().filter(is_method).map(lower_candidate).collect()
    }
}

/// Returns the name of the collection type `code` if it is a set, which unlike a list removes duplicates.
fn lower_set_type(code: &Snippet) -> Option<Expr> {
    let path = Path::parse(code)?;
    path.segments.last().filter(|name| name.ends_with("Set")).map(|name| create_name_expr(name, path.span))
}

/// Returns `true` if `arguments` is one string literal or `format!` invocation.
fn is_failure_message(arguments: Node) -> bool {
    let mut children = arguments.children();
    let value = children
        .next()
        .map(|it| if it.kind() == Kind::ReferenceExpression { it.children().last().unwrap_or(it) } else { it });
    children.next().is_none()
        && value
            .is_some_and(|it| matches!(it.kind(), Kind::StringLiteral | Kind::RawStringLiteral | Kind::MacroInvocation))
}

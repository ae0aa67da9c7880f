//! Lowers paths and types.

use super::builtins::Builtin;
use super::{Lowerer, create_block};
use crate::languages::rust::crates::{Declaration, Namespace, Resolution, Target};
use crate::languages::rust::syntax::items::ItemKind;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, is_name, parse_path, skip_angle_brackets};
use crate::syntax::build::{create_call_expr, create_member_expr, create_name_expr};
use crate::syntax::tokens::get_token_text;
use crate::syntax::{Expr, ExprKind, Name, Span, StmtKind};

/// A path as it is written.
pub struct Path {
    pub segments: Vec<Name>,
    /// The generic arguments of all segments.
    pub type_arguments: Vec<Snippet>,
    pub span: Span,
}

impl Path {
    /// Returns `None` unless `code` is one path without a qualified type such as `<A as B>`.
    pub fn parse(code: &Snippet) -> Option<Self> {
        let (tokens, mut index) = (code.tokenize(), 0);
        let mut path = Self { segments: Vec::new(), type_arguments: Vec::new(), span: code.get_span() };
        // A macro writes `<$type>::name`.
        if get_token_text(&tokens, 0) == "<" {
            index = skip_angle_brackets(&tokens, 0);
            let inner = tokens.get(1..index - 1).filter(|inner| inner.first().is_some_and(is_name))?;
            path = Self { span: path.span, ..Self::parse(&code.select(inner))? };
        }
        while index < tokens.len() {
            let (segments, length) = parse_path(&tokens[index..]);
            (length > 0 && (index == 0 || tokens[index].text == "::")).then_some(())?;
            path.segments.extend(segments);
            index += length;
            let open = index + usize::from(get_token_text(&tokens, index) == "::");
            if get_token_text(&tokens, open) == "<" {
                index = skip_angle_brackets(&tokens, open);
                path.type_arguments.extend(code.select(tokens.get(open + 1..index - 1)?).split(Context::Declaration));
            }
        }
        Some(path).filter(|path| !path.segments.is_empty())
    }
}

impl Lowerer<'_> {
    pub(super) fn resolve_path(&self, segments: &[Name], namespace: Namespace) -> Resolution {
        let mut segments = segments.to_vec();
        if let (Some(first), Some(self_type)) = (segments.first_mut().filter(|it| *it == "Self"), &self.self_type) {
            first.clone_from(self_type);
        }
        self.resolver.resolve_path(&self.module, &segments, namespace)
    }

    pub(super) fn lower_path(&mut self, segments: &[Name], namespace: Namespace, span: Span) -> Expr {
        let access =
            |owner, members: &[Name]| members.iter().fold(owner, |owner, name| create_member_expr(owner, name, span));
        // A variable cannot start a longer path, but a type parameter can.
        let may_be_local = |name: &&Name| {
            (segments.len() == 1 && namespace == Namespace::Value) || name.starts_with(char::is_uppercase)
        };
        if let Some(local) = segments.first().filter(may_be_local).and_then(|name| self.find_local(name)) {
            return access(create_name_expr(&local.variable, span), &segments[1..]);
        }
        let resolution = self.resolve_path(segments, namespace);
        if let Some(associated) = self.find_associated_item(&resolution) {
            return self.create_item_reference(&associated, span);
        }
        match resolution.as_test_code() {
            Some(declaration @ Declaration { item, .. }) if item.kind == ItemKind::Enum => {
                // Explicit discriminants and attributes are observable, so they are part of the enum's identity.
                let digest = if item.code.text().contains(['=', '#']) { item.code.hash_tokens() } else { 0 };
                let value =
                    access(create_name_expr(&format!("enum {digest:x}#{}", item.name), span), &resolution.members);
                if self.list_interface_members(declaration, span).is_empty() {
                    return value;
                }
                // Evaluating the item records its trait methods. See `lower_item`.
                let result = StmtKind::BreakTo { label: "variant".into(), value: Some(value) }.with_span(span);
                let body = vec![self.create_item_variable(declaration, span).into_statement(), result];
                create_block("variant", body, span)
            }
            Some(declaration)
                if namespace == Namespace::Value
                    && declaration.item.kind == ItemKind::Struct
                    && !declaration.item.code.text().contains('(') =>
            {
                ExprKind::StructLiteral(Box::new(self.create_item_reference(declaration, span)), Vec::new())
                    .with_span(span)
            }
            Some(declaration) => access(self.create_item_reference(declaration, span), &resolution.members),
            None => create_name_expr(&resolution.to_qualified_name(), span),
        }
    }

    /// Returns the function or constant of test code that `resolution` names as a member of a type.
    fn find_associated_item(&self, resolution: &Resolution) -> Option<Declaration> {
        let (Target::Item(owner), [member]) = (&resolution.target, &resolution.members[..]) else { return None };
        [&self.module, &owner.module].into_iter().find_map(|module| {
            let items = self.resolver.list_associated_items(module);
            let mut matches =
                items.iter().filter(|it| it.declaration.item.name == *member && it.get_owner_name() == owner.item.name);
            // Several implementations of a generic trait such as `From` are told apart only by types.
            matches.next().filter(|_| matches.next().is_none()).map(|it| it.declaration.clone())
        })
    }

    /// Returns the members of the type `declaration` that production code can use through a trait.
    pub(super) fn list_interface_members(&self, declaration: &Declaration, span: Span) -> Vec<Expr> {
        let items = self.resolver.list_associated_items(&declaration.module);
        let members = items.iter().filter(|it| it.is_interface && it.get_owner_name() == declaration.item.name);
        members.map(|it| self.create_item_variable(&it.declaration, span)).collect()
    }

    /// A constant is lowered to a function, because each use evaluates it again.
    pub(super) fn create_item_reference(&self, declaration: &Declaration, span: Span) -> Expr {
        let variable = self.create_item_variable(declaration, span);
        if declaration.item.kind == ItemKind::Constant {
            create_call_expr(variable, Vec::new(), span)
        } else {
            variable
        }
    }

    pub(super) fn create_item_variable(&self, declaration: &Declaration, span: Span) -> Expr {
        create_name_expr(&self.resolver.tree.create_variable(declaration), span)
    }

    pub(super) fn lower_type(&mut self, code: &Snippet) -> Expr {
        match Path::parse(code) {
            Some(path) if path.type_arguments.is_empty() => self.lower_path(&path.segments, Namespace::Type, path.span),
            _ => self.lower_tokens(code),
        }
    }

    /// Lowers explicit generic arguments to keyword arguments. See [`create_type_parameter_name`].
    pub(super) fn lower_type_arguments(&mut self, types: &[Snippet]) -> Vec<Expr> {
        let explicit =
            types.iter().filter(|it| !it.text().starts_with('\'')).enumerate().filter(|(_, it)| it.text() != "_");
        explicit.map(|(index, code)| create_type_argument(index, self.lower_type(code))).collect()
    }

    pub(super) fn create_configuration_test(predicates: &[String], span: Span) -> Expr {
        let predicates = predicates.iter().map(|it| crate::syntax::build::create_string_expr(it, span));
        Builtin::Configuration.call(predicates.collect(), span)
    }
}

/// Type parameters are passed by their index, as keyword arguments.
pub fn create_type_parameter_name(index: usize) -> Name {
    smol_str::format_smolstr!("<type {index}>")
}

pub fn create_type_argument(index: usize, value: Expr) -> Expr {
    let span = value.span;
    ExprKind::Keyword(create_type_parameter_name(index), Box::new(value)).with_span(span)
}

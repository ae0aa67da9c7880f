//! Lowers TypeScript types to the extent that they determine an object's fields. Used only if `keeps_types` is set.

use std::sync::Arc;

use super::JavaScriptLowering;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    Lowering, create_annotated_target, create_declaration_expr, create_member_expr, create_name_expr,
    create_name_from_node, create_operator_expr,
};
use crate::syntax::{Class, Expr, ExprKind, Literal, Operator, Stmt};

impl JavaScriptLowering {
    /// Annotates `target` with the type of the parameter or field `owner`, if `keeps_types` is set.
    pub(super) fn annotate_target(&mut self, target: Expr, owner: Node) -> Expr {
        if !self.keeps_types {
            return target;
        }
        let annotation = self.lower_type(owner.get_field(Field::Type).and_then(Node::first_child));
        create_annotated_target(target, annotation, owner.has_token("?"))
    }

    pub(super) fn lower_type_declaration(&mut self, node: Node) -> Option<Expr> {
        let parents = match node.get_field(Field::Value) {
            Some(value) => vec![value],
            None => {
                let extends = node.find_child(Kind::ExtendsTypeClause).into_iter().flat_map(Node::children);
                extends.chain(node.get_field(Field::Body)).collect()
            }
        };
        self.merge_types(node, parents)
    }

    fn lower_type(&mut self, node: Option<Node>) -> Option<Expr> {
        self.lower_nested(1, |this| this.lower_type_node(node?))
    }

    fn lower_type_node(&mut self, node: Node) -> Option<Expr> {
        match node.kind() {
            Kind::TypeIdentifier | Kind::Identifier => Some(create_name_from_node(node)),
            Kind::NestedTypeIdentifier => Some(create_member_expr(
                create_name_from_node(node.first_child()?),
                node.get_field(Field::Name)?.text(),
                node.span(),
            )),
            Kind::ObjectType | Kind::InterfaceBody => {
                let body = node.children().filter_map(|item| self.lower_member_signature(item)).collect();
                Some(create_class_expr(node, Vec::new(), body))
            }
            Kind::UnionType | Kind::IntersectionType => self.merge_types(node, node.children().collect()),
            Kind::ParenthesizedType | Kind::ReadonlyType | Kind::TypeQuery | Kind::ArrayType => {
                self.lower_type(node.first_child())
            }
            Kind::GenericType => {
                let (generic, argument) = (node.first_child()?, node.iter_field_children(Field::TypeArguments).next());
                match generic.text().rsplit('.').next()? {
                    "Partial" => {
                        Some(create_operator_expr(Operator::PartialType, vec![self.lower_type(argument)?], node.span()))
                    }
                    "Readonly" | "Required" | "Pick" | "Omit" | "Array" | "infer" | "input" | "output" => {
                        self.lower_type(argument)
                    }
                    _ => self.lower_type(Some(generic)),
                }
            }
            _ => None,
        }
    }

    /// Returns a class that has the fields of each object type in `parts` and inherits from the other types.
    fn merge_types(&mut self, node: Node, parts: Vec<Node>) -> Option<Expr> {
        let (mut bases, mut body) = (Vec::new(), Vec::new());
        for part in parts.into_iter().filter_map(|part| self.lower_type(Some(part))) {
            match part.kind {
                ExprKind::Class(inner) => {
                    let inner = Arc::unwrap_or_clone(inner);
                    bases.extend(inner.bases);
                    body.extend(inner.body);
                }
                _ => bases.push(part),
            }
        }
        Some(create_class_expr(node, bases, body))
    }

    /// Lowers a member of an interface or object type to an annotated declaration.
    fn lower_member_signature(&mut self, node: Node) -> Option<Stmt> {
        let span = node.span();
        let ExprKind::Literal(Literal::String(key)) = self.lower_key(node.get_field(Field::Name)?)?.kind else {
            return None;
        };
        Some(
            create_declaration_expr(
                self.annotate_target(create_name_expr(&key, span), node),
                Literal::Undefined.with_span(span),
                span,
            )
            .into_statement(),
        )
    }
}

fn create_class_expr(node: Node, bases: Vec<Expr>, body: Vec<Stmt>) -> Expr {
    let span = node.span();
    ExprKind::Class(Arc::new(Class { bases, body, decorators: Vec::new(), span })).with_span(span)
}

//! Lowers Python annotations: to the class that they name if `keeps_types` is set, or else to the values in them.

use super::PythonLowering;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    create_annotated_target, create_assign_expr, create_member_expr, create_name_expr, create_operator_expr,
};
use crate::syntax::{Expr, ExprKind, Literal, Operator, Span, Stmt};

/// Names that are skipped when searching an annotation for the underlying type.
const WRAPPER_TYPES: [&str; 8] =
    ["Optional", "Annotated", "Unpack", "Required", "NotRequired", "Final", "Union", "None"];
const MAX_NAME_PARTS: usize = 16;
/// The methods of decorators such as `@app.get(..)` that register a route, command or tool.
const REGISTRATION_METHODS: [&str; 10] =
    ["get", "post", "put", "patch", "delete", "route", "api_route", "websocket", "command", "tool"];

/// Whether a library checks values against an annotation at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TypeUsage {
    Ignored,
    Validated,
}

impl PythonLowering {
    /// Returns `value` together with the values in the annotation of `owner`, which a library may read at run time:
    /// calls such as `Field(le=90)`, and in a field of a derived class also names and the items of a `Literal`.
    pub(super) fn attach_annotation_values(&mut self, value: Expr, owner: Node) -> Expr {
        match owner.get_field(Field::Type) {
            Some(annotation) => self.attach_type_values(value, annotation, self.get_type_usage()),
            None => value,
        }
    }

    /// Lowers `type Name = ...` to an assignment, if the type contains values.
    pub(super) fn lower_type_alias(&mut self, node: Node) -> Option<Stmt> {
        let name = node.descendants().find(|it| it.kind() == Kind::Identifier)?;
        let value = self.attach_type_values(
            create_name_expr("object", node.span()),
            node.children().last()?,
            self.get_type_usage(),
        );
        let target = create_name_expr(name.text(), name.span());
        matches!(value.kind, ExprKind::Op(..)).then(|| create_assign_expr(target, value, node.span()).into_statement())
    }

    /// Lowers the values in the annotation of `parameter`. If one of `decorators` registers the function as a
    /// route or a command, the framework validates arguments against the type, so its names count too.
    pub(super) fn lower_parameter_annotation(&mut self, parameter: Node, decorators: &[Expr]) -> Expr {
        let value = Literal::Null.with_span(parameter.span());
        let Some(annotation) = parameter.get_field(Field::Type) else { return value };
        let is_registration = |decorator: &Expr| {
            let callee = decorator.get_callee().unwrap_or(decorator);
            REGISTRATION_METHODS.iter().any(|name| {
                callee
                    .match_member(name)
                    .is_some_and(|it| !it.is_name("mock") && !it.is_name("mocker") && it.match_member("mock").is_none())
            })
        };
        let usage = if decorators.iter().any(is_registration) { TypeUsage::Validated } else { TypeUsage::Ignored };
        self.attach_type_values(value, annotation, usage)
    }

    fn get_type_usage(&self) -> TypeUsage {
        if self.in_class && self.in_derived_class { TypeUsage::Validated } else { TypeUsage::Ignored }
    }

    fn attach_type_values(&mut self, value: Expr, annotation: Node, usage: TypeUsage) -> Expr {
        if self.keeps_types {
            return value;
        }
        let is_validated = usage == TypeUsage::Validated;
        let (span, mut operands, mut lowered_end, mut literal_type_end) = (value.span, vec![value], 0, 0);
        for node in annotation.descendants() {
            let Span { start, end } = node.span();
            let head = node.first_child().and_then(|it| it.text().rsplit('.').next());
            if is_validated && head == Some("Literal") {
                literal_type_end = literal_type_end.max(end);
            }
            let is_runtime_value = match node.kind() {
                // A dependency is lowered as the default of its parameter.
                Kind::Call if head == Some("Depends") => {
                    lowered_end = lowered_end.max(end);
                    false
                }
                Kind::Call => true,
                Kind::Identifier => is_validated && node.parent_field() != Field::Attribute,
                Kind::String | Kind::Integer => end <= literal_type_end,
                _ => false,
            };
            if is_runtime_value && start >= lowered_end {
                lowered_end = end;
                operands.push(self.lower_expr(node));
            }
        }
        if operands.len() == 1 {
            operands.swap_remove(0)
        } else {
            create_operator_expr(Operator::Uninterpreted, operands, span)
        }
    }

    /// Returns the parameter or field `target` with the type annotation of `owner`, if `keeps_types` is set. A
    /// `ClassVar` is not a field and is returned unchanged.
    pub(super) fn attach_type_annotation(&self, target: Expr, owner: Node) -> Expr {
        let Some(annotation) = owner.get_field(Field::Type).filter(|_| self.keeps_types) else { return target };
        let names =
            annotation.text().split(|character: char| !character.is_alphanumeric() && !"._".contains(character));
        let mut names = names.filter(|name| !name.is_empty()).peekable();
        let get_last_segment = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
        let outermost = names.peek().map(|name| get_last_segment(name)).unwrap_or_default();
        if outermost == "ClassVar" {
            return target;
        }
        let span = annotation.span();
        let type_expr =
            names.find(|name| !WRAPPER_TYPES.contains(&get_last_segment(name).as_str())).and_then(|dotted| {
                let mut parts = dotted.split('.').take(MAX_NAME_PARTS);
                let first = create_name_expr(parts.next()?, span);
                Some(parts.fold(first, |object, part| create_member_expr(object, part, span)))
            });
        // pydantic reads a default from the annotation too.
        let has_default = outermost == "Annotated"
            && ["default=", "default_factory="].iter().any(|it| annotation.text().contains(it));
        create_annotated_target(target, type_expr, outermost == "NotRequired" || has_default)
    }
}

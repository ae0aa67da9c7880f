//! Converts the declarations of a production file to the IR that the symbol index reads.

use std::sync::Arc;

use super::{CompilationUnit, Method, Variable};
use crate::syntax::build::{create_annotated_target, create_declaration_expr, create_member_expr, create_name_expr};
use crate::syntax::{Class, Expr, ExprKind, Function, Literal, Param, ParamKind, Stmt, StmtKind};

pub fn create_definition(name: &str, value: Expr) -> Stmt {
    let span = value.span;
    create_declaration_expr(create_name_expr(name, span), value, span).into_statement()
}

pub fn list_definitions(unit: &CompilationUnit) -> Vec<Stmt> {
    let imports = unit.imports.iter().filter(|it| !it.is_wildcard).filter_map(|import| {
        let members = import.name.split('.').skip_while(|it| !it.starts_with(char::is_uppercase));
        let module = ExprKind::Import(import.name.as_str().into()).with_span(import.span);
        let value = members.fold(module, |object, name| create_member_expr(object, name, import.span));
        Some(create_definition(import.name.rsplit('.').next()?, value))
    });
    imports.chain(list_member_types(unit, None)).collect()
}

fn list_member_types(unit: &CompilationUnit, outer_index: Option<usize>) -> Vec<Stmt> {
    let members = unit.types.iter().enumerate().filter(|(_, it)| it.outer_index == outer_index && !it.is_local);
    let classes = members.map(|(index, declaration)| {
        let fields = declaration.fields.iter().filter(|it| !it.name.is_empty()).map(create_field_definition);
        let methods = declaration.methods.iter().map(|it| create_method_definition(it, &declaration.methods));
        let body = fields.chain(methods).chain(list_member_types(unit, Some(index))).collect();
        let class = Class { bases: declaration.bases.clone(), body, decorators: Vec::new(), span: declaration.span };
        create_definition(&declaration.name, ExprKind::Class(Arc::new(class)).with_span(declaration.span))
    });
    classes.collect()
}

fn create_field_definition(field: &Variable) -> Stmt {
    let (mut target, span) = (create_name_expr(&field.name, field.span), field.span);
    let value = match field.initializer.as_ref().and_then(|it| it.body.first()).map(|it| &it.kind) {
        Some(StmtKind::Return(Some(value))) => value.clone(),
        _ => Literal::Undefined.with_span(span),
    };
    if !(field.modifiers.is_static && field.modifiers.is_final) {
        target = create_annotated_target(target, None, true);
    }
    create_declaration_expr(target, value, span).into_statement()
}

/// An overloaded method has no single signature, so it accepts any arguments.
fn create_method_definition(method: &Method, siblings: &[Method]) -> Stmt {
    let (mut function, span) = (method.function.clone(), method.function.span);
    if siblings.iter().filter(|it| it.name == method.name).nth(1).is_some() {
        let params = vec![Param { target: create_name_expr("arguments", span), default: None, kind: ParamKind::Rest }];
        function = Arc::new(Function { params, ..(*function).clone() });
    }
    create_definition(&method.name, ExprKind::Function(function).with_span(span))
}

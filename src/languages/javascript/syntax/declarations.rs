//! Lowers JavaScript declarations, imports and exports.

use super::JavaScriptLowering;
use super::kinds::{Field, Kind, Node};
use super::literals::get_key_text;
use crate::syntax::build::{
    Lowering, create_assign_expr, create_binding_expr, create_declaration_expr, create_member_expr, create_name_expr,
    create_name_from_node, create_operator_expr, create_pair_expr, create_string_expr,
};
use crate::syntax::{BindingMode, Expr, ExprKind, Literal, Name, Operator, Span, Stmt, StmtKind};

fn create_declaration(target: Expr, value: Expr, span: Span) -> Stmt {
    create_declaration_expr(target, value, span).into_statement()
}

fn create_constant(target: Expr, value: Expr, span: Span) -> Stmt {
    create_binding_expr(target, value, BindingMode::Constant, span).into_statement()
}

fn create_export(name: impl Into<Name>, value: Expr) -> Stmt {
    let span = value.span;
    StmtKind::Export { name: name.into(), value }.with_span(span)
}

/// Appends the names that `target` binds to `names`.
fn collect_bound_names<'a>(target: &'a Expr, names: &mut Vec<&'a Name>) {
    match &target.kind {
        ExprKind::Name(name) => names.push(name),
        ExprKind::List(_, items) | ExprKind::Record(items) => {
            items.iter().for_each(|item| collect_bound_names(item, names))
        }
        ExprKind::Pair(_, inner)
        | ExprKind::Default(inner, _)
        | ExprKind::Spread(inner)
        | ExprKind::SpreadKeys(inner) => {
            collect_bound_names(inner, names);
        }
        _ => {}
    }
}

impl JavaScriptLowering {
    /// Returns `true` if `node` is a type-only import or export and `keeps_types` is false.
    fn is_erased_type_only(&self, node: Node) -> bool {
        !self.keeps_types && (node.has_token("type") || node.has_token("typeof"))
    }

    fn lower_import(&self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let span = node.span();
        if let Some(clause) = node.find_child(Kind::ImportRequireClause) {
            let args = vec![create_string_expr(&get_key_text(clause.get_field(Field::Source)?), span)];
            let value = ExprKind::Call { callee: Box::new(create_name_expr("require", span)), args, is_new: false };
            out.push(create_constant(create_name_from_node(clause.first_child()?), value.with_span(span), span));
            return Some(());
        }
        let mut module = ExprKind::Import(get_key_text(node.get_field(Field::Source)?)).with_span(span);
        // `with { type: "json" }` only repeats the file's extension. Any other attribute value may change the import.
        let attributes = node.find_child(Kind::ImportAttribute).filter(|_| !self.keeps_types);
        let values = attributes.into_iter().flat_map(Node::descendants).filter(|it| it.kind() == Kind::String);
        if let Some(value) = values.map(get_key_text).find(|value| value != "json") {
            module =
                create_operator_expr(Operator::Uninterpreted, vec![module, create_string_expr(&value, span)], span);
        }
        let Some(clause) = node.find_child(Kind::ImportClause) else {
            out.push(module.into_statement());
            return Some(());
        };
        for part in clause.children() {
            match part.kind() {
                Kind::NamespaceImport => {
                    out.push(create_constant(create_name_from_node(part.first_child()?), module.clone(), span))
                }
                Kind::NamedImports => {
                    for item in part.children().filter(|&item| !self.is_erased_type_only(item)) {
                        let (imported, span) = (item.get_field(Field::Name)?, item.span());
                        let local = create_name_from_node(item.get_field(Field::Alias).unwrap_or(imported));
                        out.push(create_constant(
                            local,
                            create_member_expr(module.clone(), &get_key_text(imported), span),
                            span,
                        ));
                    }
                }
                _ => out.push(create_constant(
                    create_name_from_node(part),
                    create_member_expr(module.clone(), "default", span),
                    span,
                )),
            }
        }
        Some(())
    }

    /// Lowers `export { a as b }` and `export * as c`, with or without `from`.
    fn lower_named_exports(&self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let source = node.get_field(Field::Source).map(get_key_text);
        let module = source.clone().map(|source| ExprKind::Import(source).with_span(node.span()));
        if let Some(clause) = node.find_child(Kind::ExportClause) {
            for item in clause.children().filter(|&item| !self.is_erased_type_only(item)) {
                let local = get_key_text(item.get_field(Field::Name)?);
                let value = match &module {
                    Some(module) => create_member_expr(module.clone(), &local, item.span()),
                    None => create_name_expr(&local, item.span()),
                };
                out.push(create_export(item.get_field(Field::Alias).map_or(local, get_key_text), value));
            }
        } else if let Some(namespace) = node.find_child(Kind::NamespaceExport) {
            out.push(create_export(get_key_text(namespace.children_with_tokens().last()?), module?));
        } else if !node.has_token("namespace") {
            out.push(StmtKind::ImportAll(source?).with_span(node.span()));
        }
        Some(())
    }

    pub(super) fn lower_declaration(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let value = match node.kind() {
            Kind::InterfaceDeclaration | Kind::TypeAliasDeclaration if self.keeps_types => {
                self.lower_type_declaration(node)?
            }
            Kind::InterfaceDeclaration
            | Kind::TypeAliasDeclaration
            | Kind::AmbientDeclaration
            | Kind::FunctionSignature => {
                return Some(());
            }
            Kind::ImportStatement | Kind::ExportStatement if self.is_erased_type_only(node) => return Some(()),
            Kind::ImportStatement => return self.lower_import(node, out),
            Kind::ExportStatement => return self.lower_export(node, out),
            Kind::LexicalDeclaration | Kind::VariableDeclaration => return self.lower_variable_declaration(node, out),
            Kind::InternalModule | Kind::Module => return self.lower_namespace(node, out),
            Kind::FunctionDeclaration | Kind::GeneratorFunctionDeclaration => self.lower_function(node, Vec::new())?,
            Kind::ClassDeclaration | Kind::AbstractClassDeclaration => self.lower_class(node, Vec::new())?,
            Kind::EnumDeclaration => self.lower_enum(node)?,
            _ => return None,
        };
        out.push(create_declaration(create_name_from_node(node.get_field(Field::Name)?), value, node.span()));
        Some(())
    }

    fn lower_variable_declaration(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        for item in node.children() {
            let span = if node.children().nth(1).is_none() { node.span() } else { item.span() };
            let target = self.lower_expr(item.get_field(Field::Name)?);
            let value =
                item.get_field(Field::Value).map_or(Literal::Undefined.with_span(span), |value| self.lower_expr(value));
            let mode = match node.kind() {
                Kind::VariableDeclaration if item.get_field(Field::Value).is_none() => BindingMode::HoistedIfUnbound,
                Kind::VariableDeclaration => BindingMode::Hoisted,
                _ if node.has_token("const") => BindingMode::Constant,
                _ => BindingMode::Declaration,
            };
            out.push(create_binding_expr(target, value, mode, span).into_statement());
        }
        Some(())
    }

    fn lower_export(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let span = node.span();
        if node.has_token("=") {
            let target = create_member_expr(create_name_expr("module", span), "exports", span);
            out.push(create_assign_expr(target, self.lower_expr(node.first_child()?), span).into_statement());
            return Some(());
        }
        let decorators = self.lower_decorators(node);
        if let Some(value) = node.get_field(Field::Value) {
            let value =
                if value.kind() == Kind::Class { self.lower_class(value, decorators)? } else { self.lower_expr(value) };
            out.push(create_export("default", value));
            return Some(());
        }
        let Some(declaration) = node.get_field(Field::Declaration) else { return self.lower_named_exports(node, out) };
        let mut declared = Vec::new();
        if decorators.is_empty() {
            self.lower_declaration(declaration, &mut declared)?;
        } else {
            declared.push(create_declaration(
                create_name_from_node(declaration.get_field(Field::Name)?),
                self.lower_class(declaration, decorators)?,
                span,
            ));
        }
        let mut names = Vec::new();
        for statement in &declared {
            if let StmtKind::Expr(Expr { kind: ExprKind::Assign { target, .. }, .. }) = &statement.kind {
                collect_bound_names(target, &mut names);
            }
        }
        let export_name = |local: &Name| {
            create_export(if node.has_token("default") { "default" } else { local }, create_name_expr(local, span))
        };
        let exports: Vec<Stmt> = names.into_iter().map(export_name).collect();
        out.extend(declared.into_iter().chain(exports));
        Some(())
    }

    /// Lowers an enum to a record. A member without an initializer is the previous member plus one.
    fn lower_enum(&mut self, node: Node) -> Option<Expr> {
        let mut members = Vec::new();
        let (mut base, mut offset) = (None, 0);
        for item in node.iter_field_children(Field::Body) {
            let (key, span) = (self.lower_key(item.get_field(Field::Name).unwrap_or(item))?, item.span());
            let value = match (item.get_field(Field::Value), &base) {
                (Some(value), _) => {
                    let value = self.lower_expr(value);
                    (base, offset) = match value.kind {
                        ExprKind::Literal(Literal::Int(number)) => (None, number),
                        _ => (Some(value.clone()), 0),
                    };
                    value
                }
                (None, Some(base)) => {
                    create_operator_expr(Operator::Add, vec![base.clone(), Literal::Int(offset).with_span(span)], span)
                }
                (None, None) => Literal::Int(offset).with_span(span),
            };
            offset += 1;
            members.push(create_pair_expr(key, value));
        }
        Some(ExprKind::Record(members).with_span(node.span()))
    }

    /// Lowers a namespace to a record of its exports.
    fn lower_namespace(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let (target, span) = (node.get_field(Field::Name).filter(|name| name.kind() == Kind::Identifier)?, node.span());
        let mut body = self.lower_nested(1, |this| Some(this.lower_block(node.iter_field_children(Field::Body))))?;
        if body.is_empty() {
            return Some(());
        }
        let exports = body.extract_if(.., |statement| matches!(statement.kind, StmtKind::Export { .. }));
        let members = exports.filter_map(|statement| match statement.kind {
            StmtKind::Export { name, value } => Some(create_pair_expr(create_string_expr(&name, value.span), value)),
            _ => None,
        });
        let record = ExprKind::Record(members.collect()).with_span(span);
        body.push(create_assign_expr(create_name_from_node(target), record, span).into_statement());
        out.extend([
            create_declaration(create_name_from_node(target), Literal::Undefined.with_span(span), span),
            StmtKind::Block(body).with_span(span),
        ]);
        Some(())
    }
}

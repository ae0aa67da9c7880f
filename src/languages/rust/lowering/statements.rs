//! Lowers the statements of a block.

use super::annotations::apply_numeric_types;
use super::builtins::Builtin;
use super::control_flow::{Destination, create_branch};
use super::paths::Path;
use super::{Lowerer, MAX_USE_DISTANCE, Mutability};
use crate::languages::rust::syntax::items::{ItemList, parse_items};
use crate::languages::rust::syntax::kinds::{Field, Kind, Node};
use crate::syntax::{Literal, Stmt, StmtKind};
use crate::util::text::split_words;

fn is_item(node: Node) -> bool {
    use Kind::{ConstItem, EnumItem, ExternCrateDeclaration, FunctionItem, ImplItem, MacroDefinition, ModItem};
    matches!(
        node.kind(),
        ConstItem | EnumItem | ExternCrateDeclaration | FunctionItem | ImplItem | MacroDefinition | ModItem
    ) || matches!(
        node.kind(),
        Kind::StaticItem | Kind::StructItem | Kind::TraitItem | Kind::TypeItem | Kind::UseDeclaration
    )
}

/// Returns `true` if `pattern` binds one variable that the rest of `block` after `statement` does not name.
fn is_unused(pattern: Node, statement: Node, block: Node) -> bool {
    let (start, end) = (statement.span().end, block.span().end);
    pattern.kind() == Kind::Identifier
        && ((end - start) as usize) < MAX_USE_DISTANCE
        && !split_words(block.slice_source(start, end)).any(|it| it == pattern.text())
}

impl Lowerer<'_> {
    pub(super) fn lower_block(&mut self, block: Node, destination: &Destination) -> Vec<Stmt> {
        vec![
            StmtKind::Block(self.lower_in_scope(|this| this.lower_statements(block, destination)))
                .with_span(self.get_span(block)),
        ]
    }

    /// Lowers the statements of `block` in the current scope.
    pub(super) fn lower_statements(&mut self, block: Node, destination: &Destination) -> Vec<Stmt> {
        let children: Vec<_> =
            block.children().filter(|it| !matches!(it.kind(), Kind::Label | Kind::EmptyStatement)).collect();
        let groups =
            || children.split_inclusive(|node| node.kind() != Kind::AttributeItem).filter_map(<[Node]>::split_last);
        let mut declared = ItemList::default();
        for (item, attributes) in groups().filter(|(node, _)| is_item(**node)) {
            declared.items.extend(
                parse_items(&self.code.slice(attributes.first().unwrap_or(item).range().start..item.range().end)).items,
            );
        }
        if !declared.items.is_empty() {
            self.module = self.resolver.create_block(&self.module, declared);
        }
        let mut statements = Vec::new();
        let mut pending = groups().filter(|(node, _)| !is_item(**node)).peekable();
        while let Some((node, attribute_nodes)) = pending.next() {
            let is_tail = pending.peek().is_none() && !node.text().ends_with(';');
            let lowered = match node.kind() {
                Kind::InnerAttributeItem => {
                    let attributes = parse_items(&self.get_code(*node)).inner_attributes;
                    let patch = self
                        .lower_configuration(&attributes)
                        .map(|test| Builtin::Patch.call(vec![test], self.get_span(*node)));
                    Some(
                        patch
                            .map(|it| it.into_statement())
                            .into_iter()
                            .chain(self.lower_unknown_attributes(&attributes))
                            .collect(),
                    )
                }
                Kind::LetDeclaration => self.lower_let(*node, block),
                kind => {
                    let expression = node.first_child().filter(|_| kind == Kind::ExpressionStatement).unwrap_or(*node);
                    Some(self.lower_into(expression, if is_tail { destination } else { &Destination::Discard }))
                }
            };
            let lowered =
                lowered.unwrap_or_else(|| vec![self.lower_unparsed_code(&self.get_code(*node)).into_statement()]);
            let attributes = self.parse_attribute_nodes(attribute_nodes.iter().copied());
            statements.extend(self.lower_unknown_attributes(&attributes));
            match self.lower_configuration(&attributes) {
                Some(test) => statements
                    .push(StmtKind::If { test, then: lowered, otherwise: Vec::new() }.with_span(self.get_span(*node))),
                None => statements.extend(lowered),
            }
        }
        statements
    }

    fn lower_let(&mut self, node: Node, block: Node) -> Option<Vec<Stmt>> {
        let (pattern, span) = (node.get_field(Field::Pattern)?, self.get_span(node));
        let mutability =
            if node.find_child(Kind::MutableSpecifier).is_some() { Mutability::Mutable } else { Mutability::Immutable };
        let mut value = match node.get_field(Field::Value) {
            Some(value)
                if value.text() == "Default::default()"
                    && let Some(path) = node.get_field(Field::Type).and_then(|it| Path::parse(&self.get_code(it))) =>
            {
                self.lower_default_call(&path, span)
            }
            Some(value) => {
                node.get_field(Field::Type).and_then(|annotation| self.infer_call_type(value, annotation));
                let lowered = self.lower_moved_value(value, mutability);
                match (node.get_field(Field::Type).map(|it| self.get_code(it)), value.kind()) {
                    (Some(annotation), Kind::CallExpression | Kind::TryExpression | Kind::AwaitExpression) => {
                        self.apply_result_type(lowered, &annotation)
                    }
                    (Some(annotation), _) => apply_numeric_types(lowered, &annotation),
                    (None, _) => lowered,
                }
            }
            None => Literal::Undefined.with_span(span),
        };
        if pattern.text().starts_with('_') {
            let is_retained = Literal::Bool(pattern.text() != "_").with_span(self.get_span(pattern));
            value = Builtin::Ignore.call(vec![value, is_retained], span);
        }
        if pattern.text() == "_" {
            return Some(vec![Destination::Discard.receive_value(value)]);
        }
        if is_unused(pattern, node, block) {
            value = Builtin::Discard.call(vec![value], span);
        }
        let mut statements = Vec::new();
        if pattern.kind() == Kind::Identifier {
            self.bind_variable(pattern, mutability, value, &mut statements);
            return Some(statements);
        }
        let subject = self.store_temporary(value, &mut statements);
        let otherwise = node.get_field(Field::Alternative).map(|it| self.lower_into(it, &Destination::Discard));
        let test = self.lower_pattern(pattern, &subject, &mut statements);
        statements.extend(
            otherwise.into_iter().flat_map(|otherwise| create_branch(test.clone(), Vec::new(), otherwise, span)),
        );
        Some(statements)
    }
}

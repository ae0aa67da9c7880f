//! Lowers imports, types and their members.

use std::sync::Arc;

use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    Lowering, create_assign_expr, create_call_expr, create_member_expr, create_name_expr, create_string_expr,
};

use super::{
    Annotation, Builtin, CLASS_VARIABLE, CONSTRUCTOR, ImportDeclaration, Lowerer, Method, Modifiers, TypeDeclaration,
    Variable, create_function, create_lambda, create_return, format_type_name,
};
use crate::syntax::{Expr, Function, Literal, Name, Param, ParamKind, Span, Stmt};

pub fn is_type_declaration(node: Node) -> bool {
    matches!(
        node.kind(),
        Kind::ClassDeclaration
            | Kind::InterfaceDeclaration
            | Kind::EnumDeclaration
            | Kind::RecordDeclaration
            | Kind::AnnotationTypeDeclaration
    )
}

pub fn create_param(variable: &Variable) -> Param {
    let kind = if variable.type_name.ends_with("...") { ParamKind::Rest } else { ParamKind::Plain };
    Param { target: create_name_expr(&variable.name, variable.span), default: None, kind }
}

fn create_method(name: &str, parameters: Vec<Variable>, body: Vec<Stmt>, span: Span) -> Method {
    let function = Function {
        name: Some(name.into()),
        ..create_function(parameters.iter().map(create_param).collect(), body, span)
    };
    Method {
        name: name.into(),
        modifiers: Modifiers::default(),
        parameters,
        has_body: true,
        result_type: "var".into(),
        function: Arc::new(function),
    }
}

fn create_initializer(value: Expr) -> Arc<Function> {
    let span = value.span;
    Arc::new(create_function(Vec::new(), vec![create_return(value)], span))
}

impl Lowerer {
    /// Returns `None` if `program` has code outside a type, or types that are nested too deeply.
    pub(super) fn lower_program(&mut self, program: Node) -> Option<()> {
        for node in program.children() {
            let find_name = || {
                Some(
                    format_type_name(node.find_child(Kind::ScopedIdentifier).or(node.find_child(Kind::Identifier))?)
                        .to_string(),
                )
            };
            match node.kind() {
                Kind::PackageDeclaration => self.unit.package = find_name()?,
                Kind::ImportDeclaration => self.unit.imports.push(ImportDeclaration {
                    name: find_name()?,
                    is_static: node.has_token("static"),
                    is_wildcard: node.find_child(Kind::Asterisk).is_some(),
                    span: node.span(),
                }),
                _ if is_type_declaration(node) => drop(self.lower_type_declaration(node, TypeDeclaration::default())?),
                _ => return None,
            }
        }
        Some(())
    }

    /// Completes `declaration` from the named type `node`, and returns its index.
    pub(super) fn lower_type_declaration(&mut self, node: Node, mut declaration: TypeDeclaration) -> Option<usize> {
        (declaration.name, declaration.span) = (node.get_field(Field::Name)?.text().into(), node.span());
        declaration.modifiers = self.lower_modifiers(node);
        declaration.modifiers.is_static |= node.kind() != Kind::ClassDeclaration;
        declaration.modifiers.is_abstract |= node.kind() == Kind::InterfaceDeclaration;
        for clause in node.children() {
            match clause.kind() {
                Kind::Superclass => declaration.bases.extend(clause.children().map(|it| self.lower_type(it))),
                Kind::SuperInterfaces | Kind::ExtendsInterfaces => {
                    declaration.bases.extend(clause.children().flat_map(Node::children).map(|it| self.lower_type(it)))
                }
                _ => {}
            }
        }
        let components = self.lower_parameters(node);
        self.lower_type_body(node.get_field(Field::Body)?, declaration, &components)
    }

    /// Returns the expression of an anonymous subclass of `base` with the members in `body`.
    pub(super) fn lower_anonymous_class(&mut self, base: Expr, body: Node) -> Option<Expr> {
        let declaration =
            TypeDeclaration { is_local: true, bases: vec![base], span: body.span(), ..TypeDeclaration::default() };
        Some(Self::create_local_class(self.lower_type_body(body, declaration, &[])?, body.span()))
    }

    pub(super) fn create_local_class(index: usize, span: Span) -> Expr {
        Builtin::LocalClass
            .call([Literal::Int(index as i128).with_span(span), create_lambda(Vec::new(), Vec::new(), span)], span)
    }

    /// Adds `declaration` with the members in `body`, and returns its index. Only a record has `components`.
    fn lower_type_body(
        &mut self,
        body: Node,
        mut declaration: TypeDeclaration,
        components: &[Variable],
    ) -> Option<usize> {
        let index = self.unit.types.len();
        self.unit.types.push(TypeDeclaration::default());
        let flatten =
            |node| if Node::kind(node) == Kind::EnumBodyDeclarations { node.children().collect() } else { vec![node] };
        let members: Vec<_> = body.children().flat_map(flatten).collect();
        // A field hides a captured variable.
        let outer_locals = self.locals.clone();
        for name in members
            .iter()
            .flat_map(|it| it.iter_field_nodes(Field::Declarator))
            .filter_map(|it| it.get_field(Field::Name))
        {
            self.locals.retain(|local| local != name.text());
        }
        let lowered = self.lower_nested(4, |lowerer| {
            members.iter().try_for_each(|member| lowerer.lower_member(*member, index, &mut declaration, components))
        });
        self.locals = outer_locals;
        lowered?;
        add_record_members(&mut declaration, components);
        self.unit.types[index] = declaration;
        Some(index)
    }

    fn lower_member(
        &mut self,
        node: Node,
        index: usize,
        declaration: &mut TypeDeclaration,
        components: &[Variable],
    ) -> Option<()> {
        let span = node.span();
        match node.kind() {
            Kind::FieldDeclaration | Kind::ConstantDeclaration => {
                let (mut modifiers, type_node) = (self.lower_modifiers(node), node.get_field(Field::Type)?);
                let type_name = format_type_name(type_node);
                modifiers.is_static |= node.kind() == Kind::ConstantDeclaration;
                modifiers.is_final |= node.kind() == Kind::ConstantDeclaration;
                for declarator in node.iter_field_nodes(Field::Declarator) {
                    let initializer = self.lower_initializer(declarator, type_node).map(create_initializer);
                    let name = Name::from(declarator.get_field(Field::Name)?.text());
                    self.record_variable_type(&name, &type_name);
                    self.exception_rules.extend((type_name == "ExpectedException").then(|| name.clone()));
                    declaration.fields.push(Variable {
                        name,
                        type_name: type_name.clone(),
                        modifiers: modifiers.clone(),
                        initializer,
                        span: declarator.span(),
                    });
                }
            }
            Kind::Block | Kind::StaticInitializer => {
                let body = self.lower_body(
                    node.find_child(Kind::Block).filter(|_| node.kind() == Kind::StaticInitializer).unwrap_or(node),
                );
                let modifiers = Modifiers { is_static: node.kind() == Kind::StaticInitializer, ..Modifiers::default() };
                declaration.fields.push(Variable {
                    modifiers,
                    initializer: Some(Arc::new(create_function(Vec::new(), body, span))),
                    span,
                    ..Variable::default()
                });
            }
            Kind::EnumConstant => {
                let (name, mut class) = (node.get_field(Field::Name)?.text(), create_name_expr(CLASS_VARIABLE, span));
                if let Some(body) = node.get_field(Field::Body) {
                    class = self.lower_anonymous_class(class, body)?;
                }
                let instance = Builtin::New.call([class].into_iter().chain(self.lower_arguments(node)), span);
                let value = if self.keeps_names() {
                    instance
                } else {
                    Builtin::EnumConstant.call([instance, create_string_expr(name, span)], span)
                };
                let modifiers = Modifiers { is_static: true, is_final: true, ..self.lower_modifiers(node) };
                declaration.enum_constants.push(name.into());
                declaration.fields.push(Variable {
                    name: name.into(),
                    modifiers,
                    initializer: Some(create_initializer(value)),
                    span,
                    ..Variable::default()
                });
            }
            Kind::MethodDeclaration | Kind::ConstructorDeclaration | Kind::CompactConstructorDeclaration => {
                declaration.methods.push(self.lower_method(node, components)?)
            }
            _ if is_type_declaration(node) => drop(self.lower_type_declaration(
                node,
                TypeDeclaration { outer_index: Some(index), ..TypeDeclaration::default() },
            )?),
            // The elements of an annotation type are not lowered, nor are their default values.
            _ => {}
        }
        Some(())
    }

    pub(super) fn lower_method(&mut self, node: Node, components: &[Variable]) -> Option<Method> {
        let is_compact = node.kind() == Kind::CompactConstructorDeclaration;
        let parameters = if is_compact { components.to_vec() } else { self.lower_parameters(node) };
        let (block, modifiers) = (node.get_field(Field::Body), self.lower_modifiers(node));
        let is_test = modifiers.annotations.iter().any(|it| it.name == "Test");
        let mut body = self.with_scope(|lowerer| {
            parameters.iter().for_each(|it| lowerer.declare_local(&it.name, &it.type_name));
            block
                .map(|it| if is_test { lowerer.lower_test_body(it) } else { lowerer.lower_body(it) })
                .unwrap_or_default()
        });
        let (span, mut name) = (node.span(), node.get_field(Field::Name)?.text());
        if node.kind() != Kind::MethodDeclaration {
            name = CONSTRUCTOR;
            if block?.find_child(Kind::ExplicitConstructorInvocation).is_none() {
                let callee = create_member_expr(Builtin::SuperMethods.call([], span), CONSTRUCTOR, span);
                body.insert(0, create_call_expr(callee, Vec::new(), span).into_statement());
            }
            body.extend(components.iter().filter(|_| is_compact).map(create_field_assignment));
        }
        let result_type = node.get_field(Field::Type).map(format_type_name).filter(|it| it != "void");
        Some(Method {
            modifiers,
            has_body: block.is_some(),
            result_type: result_type.unwrap_or_default(),
            ..create_method(name, parameters, body, span)
        })
    }

    pub(super) fn lower_parameters(&mut self, owner: Node) -> Vec<Variable> {
        let Some(list) = owner.get_field(Field::Parameters) else { return Vec::new() };
        let nodes = if list.kind() == Kind::Identifier { vec![list] } else { list.children().collect() };
        let lower = |node: Node| {
            let (name, type_name) = match node.kind() {
                Kind::FormalParameter => (node.get_field(Field::Name)?, format_type_name(node.get_field(Field::Type)?)),
                Kind::SpreadParameter => {
                    let item_type = format_type_name(node.children().find(|it| it.kind() != Kind::Modifiers)?);
                    (
                        node.find_child(Kind::VariableDeclarator)?.get_field(Field::Name)?,
                        format!("{item_type}...").into(),
                    )
                }
                Kind::Identifier => (node, "var".into()),
                _ => return None,
            };
            Some(Variable {
                name: name.text().into(),
                type_name,
                modifiers: self.lower_modifiers(node),
                initializer: None,
                span: node.span(),
            })
        };
        nodes.into_iter().filter_map(lower).collect()
    }

    fn lower_modifiers(&mut self, owner: Node) -> Modifiers {
        let Some(node) = owner.find_child(Kind::Modifiers) else { return Modifiers::default() };
        let [is_static, is_abstract, is_private, is_final] =
            ["static", "abstract", "private", "final"].map(|it| node.has_token(it));
        Modifiers {
            annotations: node.children().filter_map(|it| self.lower_annotation(it)).collect(),
            is_static,
            is_abstract,
            is_private,
            is_final,
        }
    }

    pub(super) fn lower_annotation(&mut self, node: Node) -> Option<Annotation> {
        let lower_element = |element: Node| match element.get_field(Field::Key).zip(element.get_field(Field::Value)) {
            Some((key, value)) if element.kind() == Kind::ElementValuePair => {
                (key.text().into(), self.lower_expression(value))
            }
            _ => ("value".into(), self.lower_expression(element)),
        };
        let elements = node.iter_field_children(Field::Arguments).map(lower_element).collect();
        Some(Annotation { name: format_type_name(node.get_field(Field::Name)?), elements, span: node.span() })
    }
}

fn create_field_access(field: &Variable) -> Expr {
    create_member_expr(create_name_expr("this", field.span), &field.name, field.span)
}

fn create_field_assignment(field: &Variable) -> Stmt {
    create_assign_expr(create_field_access(field), create_name_expr(&field.name, field.span), field.span)
        .into_statement()
}

/// Adds the fields of a record, and the constructor and the accessors that it does not declare.
fn add_record_members(declaration: &mut TypeDeclaration, components: &[Variable]) {
    if components.is_empty() {
        return;
    }
    let constructor = create_method(
        CONSTRUCTOR,
        components.to_vec(),
        components.iter().map(create_field_assignment).collect(),
        declaration.span,
    );
    let accessors = components
        .iter()
        .map(|it| create_method(&it.name, Vec::new(), vec![create_return(create_field_access(it))], it.span));
    for method in accessors.chain([constructor]) {
        if declaration.methods.iter().all(|it| it.format_signature() != method.format_signature()) {
            declaration.methods.push(method);
        }
    }
    declaration.fields.extend_from_slice(components);
}

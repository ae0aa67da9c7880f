//! Lowers expressions and types.

use super::builtins::{Builtin, KEY_KIND, NIL};
use super::kinds::{Field, Kind, Node};
use super::{Lowerer, create_declaration};
use crate::languages::go::standard_constants::find_constant;
use crate::syntax::build::{
    Lowering, create_assign_expr, create_binary_expr, create_call_expr, create_member_expr, create_name_expr,
    create_name_from_node, create_operator_expr, create_string_expr, create_unary_expr, parse_integer,
};
use crate::syntax::escapes::{EscapeSyntax, parse_hex_digits, unescape};
use crate::syntax::{Expr, ExprKind, Literal, Operator, SequenceKind, Span, StmtKind, TypeAnnotations};

fn decode_escape(character: char, rest: &str) -> Option<(u32, &str)> {
    match character {
        'a' => Some((7, rest)),
        'u' => parse_hex_digits(rest, 4),
        'U' => parse_hex_digits(rest, 8),
        _ => None,
    }
}

/// Returns `true` if the string literal `text` has an escape such as `\xe9` or `\351`: a byte, not a code point.
fn has_non_ascii_byte_escape(text: &str) -> bool {
    let is_non_ascii = |escape: &str| matches!(escape.as_bytes(), [b'x', b'8'..=b'f', ..] | [b'2' | b'3', ..]);
    text.split(r"\\").any(|part| part.split('\\').skip(1).any(is_non_ascii))
}

fn parse_literal(node: Node) -> Option<Literal> {
    let text = node.text();
    let unquote = |escapes| {
        let mut decoded = String::new();
        unescape(text.get(1..text.len().checked_sub(1)?)?, escapes, &mut decoded);
        Some(decoded)
    };
    Some(match node.kind() {
        Kind::Nil => NIL,
        Kind::True | Kind::False => Literal::Bool(node.kind() == Kind::True),
        Kind::IntLiteral => {
            let digits = text.replace('_', "");
            let is_legacy_octal = digits.starts_with('0') && digits.bytes().all(|digit| digit.is_ascii_digit());
            let value = if is_legacy_octal { i128::from_str_radix(&digits, 8).ok() } else { parse_integer(&digits) };
            value.map_or_else(|| Literal::Other("number", digits.into()), Literal::Int)
        }
        Kind::FloatLiteral => {
            text.replace('_', "").parse().map_or_else(|_| Literal::Other("number", text.into()), Literal::Float)
        }
        Kind::RuneLiteral => {
            Literal::Int(u32::from(unquote(EscapeSyntax::Backslash(decode_escape))?.chars().next()?).into())
        }
        Kind::InterpretedStringLiteral if has_non_ascii_byte_escape(text) => Literal::Other("bytes", text.into()),
        Kind::InterpretedStringLiteral => Literal::String(unquote(EscapeSyntax::Backslash(decode_escape))?.into()),
        Kind::RawStringLiteral => Literal::String(unquote(EscapeSyntax::Raw)?.into()),
        _ => return None,
    })
}

pub fn create_tuple(items: Vec<Expr>, span: Span) -> Expr {
    ExprKind::List(SequenceKind::Tuple, items).with_span(span)
}

pub fn create_condition(operand: Expr) -> Expr {
    let span = operand.span;
    Builtin::Condition.call(vec![operand], span)
}

pub fn create_operation(operator: &str, left: Expr, right: Expr, span: Span) -> Expr {
    match operator {
        "==" => Builtin::Equal.call(vec![left, right], span),
        "!=" => create_unary_expr("!", Builtin::Equal.call(vec![left, right], span), span),
        "/" => Builtin::Divide.call(vec![left, right], span),
        "&&" | "||" => create_binary_expr(operator, create_condition(left), create_condition(right), span),
        _ => create_binary_expr(operator, left, right, span),
    }
}

impl Lowerer {
    pub(super) fn lower_expression(&mut self, node: Node) -> Expr {
        self.lower_nested(3, |this| this.try_lower_expression(node)).unwrap_or_else(|| Self::lower_unparsed(node))
    }

    pub(super) fn lower_field(&mut self, node: Node, field: Field) -> Option<Expr> {
        Some(self.lower_expression(node.get_field(field)?))
    }

    fn call_builtin(&mut self, builtin: Builtin, node: Node, fields: &[Field]) -> Expr {
        builtin.call(fields.iter().filter_map(|field| self.lower_field(node, *field)).collect(), node.span())
    }

    fn try_lower_expression(&mut self, node: Node) -> Option<Expr> {
        let span = node.span();
        Some(match node.kind() {
            Kind::Identifier | Kind::TypeIdentifier => create_name_from_node(node),
            Kind::Iota => Literal::Int(self.iota).with_span(span),
            Kind::ParenthesizedExpression | Kind::ParenthesizedType | Kind::LiteralElement | Kind::TypeElem => {
                self.lower_expression(node.first_child()?)
            }
            Kind::GenericType | Kind::TypeInstantiationExpression => self.lower_field(node, Field::Type)?,
            Kind::SelectorExpression if let Some(constant) = self.find_standard_constant(node) => {
                constant.with_span(span)
            }
            Kind::SelectorExpression => {
                create_member_expr(self.lower_field(node, Field::Operand)?, node.get_field(Field::Field)?.text(), span)
            }
            Kind::QualifiedType => create_member_expr(
                create_name_from_node(node.get_field(Field::Package)?),
                node.get_field(Field::Name)?.text(),
                span,
            ),
            Kind::CallExpression => {
                let (callee, args) = (self.lower_callee(node, Field::Function)?, self.lower_arguments(node));
                self.create_decoding(&callee, &args, span).unwrap_or_else(|| create_call_expr(callee, args, span))
            }
            Kind::TypeConversionExpression => create_call_expr(
                self.lower_callee(node, Field::Type)?,
                vec![self.lower_field(node, Field::Operand)?],
                span,
            ),
            Kind::VariadicArgument => {
                ExprKind::Spread(Box::new(self.lower_expression(node.first_child()?))).with_span(span)
            }
            Kind::IndexExpression => self.call_builtin(Builtin::Index, node, &[Field::Operand, Field::Index]),
            Kind::SliceExpression => {
                let operand = self.lower_field(node, Field::Operand)?;
                let [start, end, capacity] = [Field::Start, Field::End, Field::Capacity]
                    .map(|it| self.lower_field(node, it).unwrap_or(Literal::Null.with_span(span)));
                let bounds =
                    create_operator_expr(Operator::Slice, vec![start, end, Literal::Null.with_span(span)], span);
                let slice = Builtin::Index.call(vec![operand, bounds], span);
                match node.get_field(Field::Capacity) {
                    Some(_) => create_call_expr(create_name_expr("with capacity", span), vec![slice, capacity], span),
                    None => slice,
                }
            }
            Kind::TypeAssertionExpression => {
                let operand = self.lower_field(node, Field::Operand)?;
                Builtin::TypeAssertion.call(vec![operand, self.lower_tested_type(node.get_field(Field::Type)?)], span)
            }
            Kind::UnaryExpression => self.lower_unary_expression(node)?,
            Kind::BinaryExpression => {
                let (left, right) = (self.lower_field(node, Field::Left)?, self.lower_field(node, Field::Right)?);
                create_operation(node.get_field(Field::Operator)?.text(), left, right, span)
            }
            Kind::FuncLiteral => self.lower_function(node)?,
            Kind::CompositeLiteral => {
                let literal_type = self.lower_field(node, Field::Type)?;
                let literal = self.lower_composite_literal(literal_type, node.get_field(Field::Body)?, span)?;
                match node.get_field(Field::Type)?.get_field(Field::TypeArguments) {
                    Some(arguments) if self.annotations == TypeAnnotations::Erase => {
                        let types = arguments.children().map(|it| self.lower_expression(it)).collect();
                        Builtin::Typed.call(vec![literal, Builtin::TypeArguments.call(types, span)], span)
                    }
                    _ => literal,
                }
            }
            Kind::LiteralValue => self.lower_composite_literal(Literal::Undefined.with_span(span), node, span)?,
            Kind::SliceType | Kind::ArrayType | Kind::ImplicitLengthArrayType => {
                self.call_builtin(Builtin::ListType, node, &[Field::Element, Field::Length])
            }
            Kind::MapType => self.call_builtin(Builtin::MapType, node, &[Field::Value, Field::Key]),
            Kind::PointerType => Builtin::PointerType.call(vec![self.lower_expression(node.first_child()?)], span),
            Kind::InterfaceType if node.first_child().is_none() => create_name_expr("any", span),
            Kind::InterfaceType => {
                let names = node.children().map(|it| it.get_field(Field::Name).unwrap_or(it));
                Builtin::ReferenceType.call(names.map(|it| create_string_expr(it.text(), it.span())).collect(), span)
            }
            Kind::FunctionType | Kind::ChannelType => Builtin::ReferenceType.call(Vec::new(), span),
            Kind::StructType => self.lower_struct_type(node)?,
            _ => parse_literal(node)?.with_span(span),
        })
    }

    /// Lowers the type `node` of a type assertion or a type switch, with the signatures and type arguments in it.
    pub(super) fn lower_tested_type(&mut self, node: Node) -> Expr {
        let has_omitted_types = |it: Node| match it.kind() {
            Kind::InterfaceType => it.first_child().is_some(),
            kind => matches!(kind, Kind::FunctionType | Kind::ChannelType | Kind::GenericType),
        };
        let mut types = vec![self.lower_expression(node)];
        if !node.descendants().any(has_omitted_types) {
            return types.remove(0);
        }
        let names = node.descendants().filter(|it| it.kind() == Kind::TypeIdentifier && it.text() != "any");
        types.extend(names.map(create_name_from_node));
        Builtin::TypeArguments.call(types, node.span())
    }

    /// Returns the value of `selector` in production code. In test code, the dialect resolves the package.
    fn find_standard_constant(&self, selector: Node) -> Option<Literal> {
        let package = selector.get_field(Field::Operand)?.text();
        let import = self.imports.iter().find(|it| it.get_default_name() == package)?;
        self.find_local(package).is_none().then_some(())?;
        find_constant(&import.path, selector.get_field(Field::Field)?.text())
    }

    /// Lowers the `field` of `call` that holds its function, with the type arguments.
    pub(super) fn lower_callee(&mut self, call: Node, field: Field) -> Option<Expr> {
        let callee = call.get_field(field)?;
        let (function, types): (_, Vec<_>) = match callee.kind() {
            Kind::GenericType => {
                (callee.get_field(Field::Type)?, callee.iter_field_children(Field::TypeArguments).collect())
            }
            Kind::IndexExpression => {
                (callee.get_field(Field::Operand)?, callee.get_field(Field::Index).into_iter().collect())
            }
            _ => (callee, call.iter_field_children(Field::TypeArguments).collect()),
        };
        let function = self.lower_expression(function);
        if types.is_empty() || self.annotations == TypeAnnotations::Keep {
            return Some(function);
        }
        let args = std::iter::once(function).chain(types.into_iter().map(|it| self.lower_expression(it)));
        Some(Builtin::Instantiate.call(args.collect(), callee.span()))
    }

    /// If `callee(args)` is `Unmarshal(data, &variable)`, returns code that also assigns the variable.
    fn create_decoding(&self, callee: &Expr, args: &[Expr], span: Span) -> Option<Expr> {
        let (ExprKind::Member(_, function), [data, pointer]) = (&callee.kind, args) else { return None };
        let ExprKind::Call { args: operands, .. } = &pointer.kind else { return None };
        let [Expr { kind: ExprKind::Assign { target, .. }, .. }] = &operands[..] else { return None };
        let ExprKind::Name(variable) = &target.kind else { return None };
        let declared_type = self.find_local(variable).filter(|_| function == "Unmarshal")?.1.clone()?;
        let [error, value] = ["error ", "value "].map(|name| create_name_expr(name, span));
        let results = Builtin::Decode.call(vec![callee.clone(), data.clone(), pointer.clone(), declared_type], span);
        let body = vec![
            create_declaration(create_tuple(vec![error.clone(), value.clone()], span), results, span),
            create_assign_expr((**target).clone(), value, span).into_statement(),
            StmtKind::BreakTo { label: "decode".into(), value: Some(error) }.with_span(span),
        ];
        Some(ExprKind::Block { label: "decode".into(), body }.with_span(span))
    }

    pub(super) fn lower_arguments(&mut self, call: Node) -> Vec<Expr> {
        call.iter_field_children(Field::Arguments).map(|argument| self.lower_expression(argument)).collect()
    }

    fn lower_unary_expression(&mut self, node: Node) -> Option<Expr> {
        let (operand, span) = (self.lower_field(node, Field::Operand)?, node.span());
        Some(match node.get_field(Field::Operator)?.text() {
            "&" if self.annotations == TypeAnnotations::Keep => self.create_address(operand, span),
            "&" => Builtin::Pointer.call(vec![self.create_address(operand, span)], span),
            "*" => Builtin::Dereference.call(vec![operand], span),
            "<-" => create_call_expr(create_name_expr("<-", span), vec![operand], span),
            "!" => create_unary_expr("!", create_condition(operand), span),
            "^" => create_operator_expr(Operator::BitNot, vec![operand], span),
            operator => create_unary_expr(operator, operand, span),
        })
    }

    /// Creates `&operand`. A local variable is replaced by its pointer, through which production code may write.
    pub(super) fn create_address(&mut self, operand: Expr, span: Span) -> Expr {
        let local = match operand.kind {
            ExprKind::Member(object, name) => {
                return Builtin::FieldAddress.call(vec![*object, create_string_expr(&name, operand.span)], span);
            }
            ExprKind::Name(ref name) => self.find_local(name).cloned(),
            _ => None,
        };
        let Some((name, declared_type)) = local else { return Builtin::Address.call(vec![operand], span) };
        self.addressed_names.insert(name);
        let address = Builtin::Address.call(std::iter::once(operand.clone()).chain(declared_type).collect(), span);
        create_assign_expr(operand, address, span)
    }

    fn lower_composite_literal(&mut self, literal_type: Expr, body: Node, span: Span) -> Option<Expr> {
        let is_keyed = body.find_child(Kind::KeyedElement).is_some();
        let mut args = vec![literal_type];
        for element in body.children() {
            match element.kind() {
                Kind::KeyedElement => args
                    .extend([self.lower_key(element.get_field(Field::Key)?), self.lower_field(element, Field::Value)?]),
                _ if is_keyed => args.extend([
                    Literal::Int(args.len() as i128 / 2).with_span(element.span()),
                    self.lower_expression(element),
                ]),
                _ => args.push(self.lower_expression(element)),
            }
        }
        Some(if is_keyed { Builtin::KeyedLiteral } else { Builtin::PositionalLiteral }.call(args, span))
    }

    /// Lowers a key. Only the type tells whether an identifier is a field or a variable, so a local one is both.
    fn lower_key(&mut self, node: Node) -> Expr {
        let key = self.lower_expression(node);
        let ExprKind::Name(name) = &key.kind else { return key };
        let identifier = Literal::Other(KEY_KIND, name.clone()).with_span(key.span);
        if self.find_local(name).is_some() { create_tuple(vec![identifier, key], node.span()) } else { identifier }
    }
}

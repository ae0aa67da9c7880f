//! Runs one row of a test function, with its fixtures and its expected outcome.

use super::collect::Collector;
use super::conditions::{apply_conditions, apply_requirement, apply_requirements};
use super::results;
use super::rows::Row;
use crate::interpreter::{Args, Frame, Interpreter, ScopeKind, TEST_START_TIME, Value};
use crate::languages::rust::crates::cfg::{self, Polarity};
use crate::languages::rust::crates::{Declaration, Namespace};
use crate::languages::rust::lowering::Lowerer;
use crate::languages::rust::lowering::builtins::Builtin;
use crate::languages::rust::lowering::functions::{Parameter, Signature};
use crate::languages::rust::syntax::items::Attribute;
use crate::languages::rust::syntax::literals::parse_string;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::parse_path;
use crate::syntax::{Expr, Literal};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

const MAX_FIXTURE_DEPTH: usize = 32;

impl Collector<'_> {
    /// Applies the attributes of the modules around `declaration`, and the settings of its crate.
    pub(super) fn apply_module_attributes(&self, interpreter: &mut Interpreter, declaration: &Declaration) {
        for module in declaration.module.iter_ancestors() {
            module.requirements.iter().for_each(|requirement| apply_requirement(interpreter, requirement));
            apply_conditions(interpreter, module, &module.written.inner_attributes);
            let Some((parent, item)) = module.parent.as_ref().zip(module.declaration.as_ref()) else { continue };
            apply_conditions(interpreter, parent, &item.attributes);
            let declaration = Declaration::new(parent, item);
            let patches = Lowerer::new(self.resolver, &declaration).lower_unknown_attributes(&item.attributes);
            interpreter.eval_block(&patches, &self.create_frame(&declaration));
        }
    }

    fn create_frame(&self, declaration: &Declaration) -> Frame {
        Frame { scope: self.scope, source: declaration.module.source.clone(), offset: 0 }
    }

    /// Evaluates the expression that `lower` returns for code that is written in `declaration`.
    fn eval_lowered(
        &self,
        interpreter: &mut Interpreter,
        declaration: &Declaration,
        lower: impl FnOnce(&mut Lowerer) -> Expr,
    ) -> Value {
        let frame = self.create_frame(declaration);
        let scope = interpreter.heap.allocate_scope(
            Some(self.scope),
            ScopeKind::Block,
            SourceRange::from_source(&frame.source),
        );
        interpreter.eval_expression(&lower(&mut Lowerer::new(self.resolver, declaration)), &frame.with_scope(scope))
    }

    /// Calls the test or fixture `declaration`. A parameter without a value in `arguments` gets that of its fixture.
    fn call_function(
        &self,
        interpreter: &mut Interpreter,
        declaration: &Declaration,
        signature: &Signature,
        arguments: Vec<Option<Value>>,
        depth: usize,
    ) -> Value {
        let range = declaration.module.resolve_span(declaration.item.code.get_span());
        let mut args = Args::default();
        for (parameter, value) in signature.parameters.iter().zip(arguments.into_iter().chain(std::iter::repeat(None)))
        {
            let value = value.unwrap_or_else(|| self.supply_argument(interpreter, declaration, parameter, depth));
            let is_awaited = declaration.item.find_attribute("awt").is_some()
                || parameter.attributes.iter().any(|it| it.code.text().contains("awt"));
            args.positional.push(if is_awaited { interpreter.await_value(value) } else { value });
        }
        let function = interpreter.resolve_declaration(self.scope, &self.dialect.tree.create_variable(declaration));
        interpreter.is_setup = depth > 0;
        let result = function.map(|function| interpreter.call_value(&function, args, &range));
        result.unwrap_or_else(|| interpreter.create_null(&range))
    }

    fn supply_argument(
        &self,
        interpreter: &mut Interpreter,
        declaration: &Declaration,
        parameter: &Parameter,
        depth: usize,
    ) -> Value {
        let find_arguments = |name| parameter.attributes.iter().find(|it| it.is(name)).map(Attribute::split_arguments);
        let mut eval_code = |code: &Snippet| self.eval_lowered(interpreter, declaration, |it| it.lower_code(code));
        if let Some([default]) = find_arguments("default").as_deref() {
            return eval_code(default);
        }
        let arguments = find_arguments("with").unwrap_or_default().iter().map(|code| Some(eval_code(code))).collect();
        let source = find_arguments("from").and_then(|it| Some(parse_path(&it.first()?.tokenize()).0));
        let path = source.unwrap_or_else(|| vec![parameter.name.trim_start_matches('_').into()]);
        let resolution = self.resolver.resolve_path(&declaration.module, &path, Namespace::Value);
        let fixture = resolution.as_test_code().filter(|it| {
            it.item.find_attribute("fixture").is_some() && depth < MAX_FIXTURE_DEPTH && !interpreter.is_fuel_exhausted()
        });
        if let Some((fixture, signature)) = fixture.and_then(|it| Some((it, Signature::parse(&it.item)?))) {
            return self.call_function(interpreter, fixture, &signature, arguments, depth + 1);
        }
        // The framework generates a value from the type, the strategy or the attributes.
        let generated = self.eval_lowered(interpreter, declaration, |lowerer| {
            let codes = parameter.attributes.iter().map(|it| &it.code).chain([&parameter.annotation]);
            Builtin::Tokens
                .call(codes.map(|code| lowerer.lower_tokens(code)).collect(), parameter.annotation.get_span())
        });
        interpreter.reify_value(&generated).with_identity(interpreter.advance_clock()).into()
    }

    pub(super) fn run_row(
        &self,
        interpreter: &mut Interpreter,
        declaration: &Declaration,
        signature: &Signature,
        row: &Row,
        range: &SourceRange,
    ) {
        let run = |interpreter: &mut Interpreter| {
            interpreter.is_setup = false;
            let arguments = row
                .arguments
                .iter()
                .map(|code| {
                    code.as_ref().map(|code| self.eval_lowered(interpreter, declaration, |it| it.lower_code(code)))
                })
                .collect();
            let result = self.call_function(interpreter, declaration, signature, arguments, 0);
            let result = if signature.is_async { interpreter.await_value(result) } else { result };
            match &row.expected {
                Some(code) => self.check_expected_value(interpreter, declaration, &result, code),
                // A property of quickcheck.
                None if signature.return_type.as_deref() == Some("bool") => {
                    results::require_condition(interpreter, &result, &interpreter.get_value_range(&result));
                }
                None if signature.return_type.is_some() => {
                    let payload =
                        self.dialect.unwrap_value(interpreter, &result, &interpreter.get_value_range(&result));
                    interpreter.discard_result(&payload, TEST_START_TIME);
                }
                None => {}
            }
        };
        let Some(attribute) = row.attributes.iter().find(|it| it.is("should_panic")) else { return run(interpreter) };
        let attribute_range = declaration.module.resolve_span(attribute.code.get_span());
        let requirements = cfg::eval_attribute_conditions(attribute, Polarity::Positive, &declaration.module.package);
        if requirements.is_none() {
            return run(interpreter);
        }
        apply_requirements(interpreter, requirements, &attribute_range);
        let class = Term::new_reference("panic", attribute_range.clone());
        let ((), call) = interpreter.run_expecting_exception(Some(&class), &attribute_range, run);
        let message = attribute.arguments.as_ref().and_then(|it| parse_string(it.tokenize().last()?.text));
        let [message, absent] = [message.map_or(Literal::Null, |it| Literal::String(it.into())), Literal::Null]
            .map(|it| Term::new_literal(it, attribute_range.clone()));
        interpreter.record_assertion(
            &Term::new_op(Intrinsic::Raises, vec![call, class, message, absent], range.clone()),
            &attribute_range,
        );
    }

    /// Asserts what follows `=>` in a `#[test_case]` about `result`.
    fn check_expected_value(
        &self,
        interpreter: &mut Interpreter,
        declaration: &Declaration,
        result: &Value,
        code: &Snippet,
    ) {
        let range = declaration.module.resolve_span(code.get_span());
        let keyword = code.tokenize().first().map_or("", |token| token.text);
        let condition =
            if ["ignore", "inconclusive", "panics", "matches", "with", "using", "is", "it"].contains(&keyword) {
                let tokens = self.eval_lowered(interpreter, declaration, |it| it.lower_tokens(code));
                super::create_operation(
                    "satisfies",
                    vec![interpreter.reify_value(result), interpreter.reify_value(&tokens)],
                    &range,
                )
            } else {
                let expected = self.eval_lowered(interpreter, declaration, |it| it.lower_code(code));
                results::test_equality(interpreter, result, &expected, &range)
            };
        interpreter.record_assertion(&condition, &range);
    }
}

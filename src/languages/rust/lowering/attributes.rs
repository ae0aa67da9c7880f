//! Lowers attributes. One that is neither modeled nor known to be harmless becomes part of every claim after it.

use super::Lowerer;
use super::builtins::Builtin;
use crate::languages::rust::crates::{Namespace, cfg};
use crate::languages::rust::syntax::items::{Attribute, parse_items};
use crate::languages::rust::syntax::kinds::Node;
use crate::syntax::build::create_string_expr;
use crate::syntax::{Expr, Literal, Stmt};
use crate::trace::NameSet;

/// Attributes that change no outcome, and those that test collection or name resolution handles.
static KNOWN_ATTRIBUTES: NameSet = NameSet::new(
    "allow warn deny forbid expect doc deprecated inline cold must_use track_caller non_exhaustive coverage no_coverage
     rustfmt::* clippy::* serial serial_test::* parallel timeout ntest::timeout traced_test tracing_test::* instrument
     tracing::instrument async_trait async_trait::* trace notrace awt once feature recursion_limit no_std
     cfg path macro_use macro_export ignore should_panic case values fixture derive",
);
/// Test attributes that only run the function, as written or with a qualified name.
static PLAIN_TEST_ATTRIBUTES: NameSet = NameSet::new(
    "test tokio#test async_std#test actix_rt#test actix_web#test smol_potat#test test_log#test futures_test#test pollster#test
     rstest rstest#rstest test_case test_case#* test_matrix wasm_bindgen_test wasm_bindgen_test#*",
);
/// Options of a test attribute that only configure the executor.
static EXECUTOR_OPTIONS: NameSet = NameSet::new("flavor worker_threads crate tokio");

impl Lowerer<'_> {
    pub(super) fn parse_attribute_nodes<'n>(&self, nodes: impl Iterator<Item = Node<'n>>) -> Vec<Attribute> {
        // An inner attribute needs no item after it.
        let parse = |node: Node| {
            parse_items(&self.code.slice(node.range().start + 1..node.range().end).wrap("#!", "")).inner_attributes
        };
        nodes.flat_map(parse).collect()
    }

    /// Returns the condition under which code with `attributes` is compiled, unless it always is.
    pub fn lower_configuration(&self, attributes: &[Attribute]) -> Option<Expr> {
        let span = attributes.iter().find(|attribute| attribute.is("cfg"))?.code.get_span();
        match cfg::eval_attributes(attributes, &self.module.package) {
            Some(predicates) => (!predicates.is_empty()).then(|| Self::create_configuration_test(&predicates, span)),
            None => Some(Literal::Bool(false).with_span(span)),
        }
    }

    pub fn lower_unknown_attributes(&mut self, attributes: &[Attribute]) -> Vec<Stmt> {
        let tokens = self.lower_attribute_tokens(attributes);
        tokens.into_iter().map(|it| Builtin::Patch.call(vec![it.clone()], it.span).into_statement()).collect()
    }

    /// Returns the tokens of each of `attributes` that is not known.
    pub(super) fn lower_attribute_tokens(&mut self, attributes: &[Attribute]) -> Vec<Expr> {
        let mut lowered = Vec::new();
        for attribute in attributes.iter().filter(|it| !KNOWN_ATTRIBUTES.contains(&it.path.join("::"))) {
            let (name, span) =
                (self.resolve_path(&attribute.path, Namespace::Macro).to_qualified_name(), attribute.code.get_span());
            // `list_rows` evaluates the arguments of `test_case`, but not those of `test_matrix` or `rstest`.
            let is_row = attribute.get_last_segment() == "test_case";
            let is_harmless = |option: &crate::languages::rust::syntax::snippet::Snippet| {
                option.tokenize().first().is_some_and(|it| EXECUTOR_OPTIONS.contains(it.text))
            };
            let options: Vec<_> = attribute.split_arguments().into_iter().filter(|it| !is_harmless(it)).collect();
            let is_plain = PLAIN_TEST_ATTRIBUTES.contains(&name) && (options.is_empty() || is_row);
            if !is_plain && attribute.path.first().is_none_or(|first| first != "case") {
                let mut parts = vec![create_string_expr(&name, span)];
                parts.extend(
                    attribute.conditions.iter().chain(&options).map(|code| self.lower_tokens(code)).collect::<Vec<_>>(),
                );
                lowered.push(Builtin::Tokens.call(parts, span));
            }
        }
        lowered
    }
}

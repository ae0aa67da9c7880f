//! Lowers macro invocations: those of test code by expanding them, and well-known ones by their meaning.

use rustc_hash::FxHashSet;

use super::control_flow::Destination;
use super::{Lowerer, create_block};
use crate::languages::rust::crates::{Namespace, Target};
use crate::languages::rust::syntax::kinds::{Field, Kind, Node};
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::parse_path;
use crate::syntax::{Expr, Name, Span};
use crate::trace::NameSet;

/// Libraries whose macros mean what those of the same name in `known_macros` mean.
static MACRO_LIBRARIES: NameSet = NameSet::new(
    "std pretty_assertions similar_asserts assert_matches cool_asserts claims claim tokio_test insta serde_json proptest tokio futures",
);

impl Lowerer<'_> {
    pub(super) fn lower_macro_invocation(&mut self, node: Node) -> Option<Expr> {
        let (path, tree) = (
            parse_path(&self.get_code(node.get_field(Field::Macro)?).tokenize()).0,
            node.find_child(Kind::TokenTree)?.range(),
        );
        let (arguments, span) = (self.code.slice(tree.start + 1..tree.end - 1), self.get_span(node));
        let resolution = self.resolve_path(&path, Namespace::Macro);
        let name = resolution.to_qualified_name();
        let lowered = match (&resolution.target, name.split_once('#')) {
            // A macro of production code is a part of its interface, unless it asserts.
            (Target::Item(it), _) if it.is_test_code() || it.item.name.contains("assert") => {
                self.lower_expansion(&path, &arguments, span)
            }
            (Target::Library, Some(("log" | "tracing", "trace" | "debug" | "info" | "warn" | "error"))) => {
                self.lower_known_macro("println", &arguments, span)
            }
            (Target::Library, None) if name == "include" => self.lower_expansion(&path, &arguments, span),
            (Target::Library, None) => self.lower_known_macro(&name, &arguments, span),
            (Target::Library, Some((library, name))) if MACRO_LIBRARIES.contains(library) => {
                self.lower_known_macro(name.rsplit('.').next()?, &arguments, span)
            }
            _ => None,
        };
        Some(lowered.unwrap_or_else(|| self.lower_unknown_macro(&resolution, &arguments, span)))
    }

    fn lower_expansion(&mut self, path: &[Name], arguments: &Snippet, span: Span) -> Option<Expr> {
        let expansion = self.resolver.expand_invocation(&self.module, path, arguments, span)?;
        let local_count = self.locals.len();
        let body = self.lower_parsed(["fn f(){", "\n}"], &expansion, |this, node| {
            Some(this.lower_statements(node.get_field(Field::Body)?, &Destination::Label("expansion".into())))
        });
        // Hygiene hides the variables of the expansion, except those that the arguments name.
        let passed_names: FxHashSet<_> = arguments.tokenize().into_iter().map(|token| token.text).collect();
        self.locals.extract_if(local_count.., |local| !passed_names.contains(local.name.as_str())).for_each(drop);
        Some(create_block("expansion", body?, span))
    }
}

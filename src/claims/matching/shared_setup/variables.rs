//! Decides which environment variables cannot affect the assertion.

use super::infrastructure::Infrastructure;
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::scope::environment::{get_accessed_variable, get_variable_name};
use crate::claims::matching::operands::{replace_operands, split_option};
use crate::finding::Side;
use crate::interpreter::global_setup::get_setting_name;
use crate::syntax::Literal;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Event, EventKind, NameSet};
use crate::util::text::{split_identifier, split_words};

/// Environment variables that every runtime reads: the time zone and the locale.
static AMBIENT_VARIABLES: NameSet = NameSet::new("TZ LANG LANGUAGE LC_*");
static ADDRESS_WORDS: NameSet = NameSet::new("url uri host port endpoint");
/// Words that do not tell one server from another.
static GENERIC_ADDRESS_WORDS: NameSet = NameSet::new("api base server service http test e2e");

/// Returns `true` if the variables `old` and `new` name the address of the same server, as `SHOP_URL` and
/// `SHOP_API_URL` do.
pub fn is_same_address_variable(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|name| {
        Vec::from_iter(split_identifier(name).into_iter().filter(|word| !GENERIC_ADDRESS_WORDS.contains(word)))
    });
    old == new && old.last().is_some_and(|word| ADDRESS_WORDS.contains(word))
}

impl Differ<'_> {
    pub(super) fn is_inert_variable(&self, side: Side, name: &str, values: &[Term]) -> bool {
        self.is_infrastructure_variable(name, values)
            || (!self.is_ambient_variable(name) && !self.is_reachable(side, |scope| scope.can_reach_variable(name)))
    }

    /// Returns `true` if `step`, which only `side` has, defines an upper-case setting that production code may read.
    pub fn is_read_setting(&self, side: Side, step: &Term) -> bool {
        let name = get_setting_name(step).filter(|name| !name.contains(char::is_lowercase));
        name.is_some_and(|name| self.is_reachable(side, |scope| scope.can_reach_setting(name)))
    }

    /// Returns `true` if the head `event` removes the variable `name`, which nothing in the repository has set. That only
    /// hides a value from the developer's shell or from another test.
    pub(super) fn removes_unset_variable(&self, event: &Event, name: &str) -> bool {
        let (scope, tables) = (self.get_scope(Side::Head), self.get_library_tables());
        let is_removal = |event: &Event| {
            get_accessed_variable(event, tables).is_some()
                && match event.term.get_callee() {
                    Some(callee) => callee.get_last_segment() == Some("pop"),
                    None => {
                        matches!(&event.term.args[..], [_, value] if value.as_literal() == Some(&Literal::Undefined))
                    }
                }
        };
        let is_name = |term: &Term| {
            term.get_last_segment() == Some(name)
                || term.as_string().is_some_and(|it| split_words(it).any(|it| it == name))
        };
        let may_set_variable =
            |other: &Event| other.kind != EventKind::Call && !is_removal(other) && other.term.contains_term(is_name);
        is_removal(event)
            && !self.is_ambient_variable(name)
            && !self.symbol_diff.get_project(Side::Head).languages.is_tool_variable(name)
            && [Side::Base, Side::Head].into_iter().all(|side| !self.get_scope(side).is_named_by_test(name))
            && !scope.test.events().iter().take_while(|it| it.term.time < event.term.time).any(may_set_variable)
            && !self.symbol_diff.may_set_variable(name, &scope.test.test.range.source.path)
    }

    fn is_ambient_variable(&self, name: &str) -> bool {
        AMBIENT_VARIABLES.contains(name) || self.get_library_tables().runtime_variables.contains(name)
    }

    fn is_infrastructure_variable(&self, name: &str, values: &[Term]) -> bool {
        !self.is_ambient_variable(name)
            && Infrastructure::from_environment_variable(name, values, self.get_library_tables())
                .is_some_and(|it| self.is_unobserved(it, values))
    }

    /// Returns `step` without the inert variables if it sets several environment variables from one record.
    pub(super) fn strip_inert_variables(&self, side: Side, step: &Term) -> Option<Term> {
        let [target, record, rest @ ..] = &step.args[..] else { return None };
        let tables = self.get_library_tables();
        let is_environment =
            tables.environment_accessors.matches_term(target) || get_variable_name(target, tables) == Some("update");
        let is_relevant = |pair: &&Term| {
            split_option(pair).is_none_or(|(name, _)| !self.is_inert_variable(side, name, &pair.args[1..]))
        };
        (is_environment && record.kind == TermKind::Record).then(|| {
            let record = replace_operands(record, record.args.iter().filter(is_relevant).cloned());
            replace_operands(step, [&[target.clone(), record], rest].concat())
        })
    }
}

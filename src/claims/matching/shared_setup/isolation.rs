//! Recognizes the setup that prepares a process for any test: it clears caches, tunes the runtime, or registers
//! handlers that run only when they are called by name.

use crate::claims::matching::indexed_test::scope::TestScope;
use crate::claims::matching::operands::to_symbol;
use crate::interpreter::TEST_START_TIME;
use crate::symbols::{is_cache_name, is_unset_marker};
use crate::trace::term::{Term, TermKind};
use crate::trace::{Event, EventKind, Intrinsic};

/// The maximum number of earlier events that are searched for one that fills a cache.
const MAX_PRECEDING_EVENTS: usize = 500;

/// Returns the qualified name of the owner of the cache that `event` empties, if it is such a step of setup.
fn match_cache_reset<'t>(scope: TestScope, event: &'t Event) -> Option<&'t str> {
    let reference = event.term.args.first().filter(|_| event.is_setup)?;
    let name = reference.as_qualified_name()?;
    let member = name.get_last_segment();
    let owner = name.strip_suffix(member)?.trim_end_matches(['.', '#']);
    let is_reset = match &event.term.args[1..] {
        [] if event.term.kind == TermKind::Call => {
            scope.get_setup_names().cache_resets.matches_term(reference)
                || (member == "clear" && owner.rsplit(['.', '#']).next().is_some_and(is_cache_name))
                || (event.kind == EventKind::DiscardedCall && scope.symbol_diff.is_cache_reset(&to_symbol(reference)?))
        }
        [value] if event.term.is_op(Intrinsic::Patch) || event.term.is_op(Intrinsic::Assignment) => match &value.kind {
            TermKind::List(_) | TermKind::Record => value.args.is_empty() && is_cache_name(member),
            TermKind::Literal(it) => is_unset_marker(it) && scope.symbol_diff.is_lazy_variable(&to_symbol(reference)?),
            _ => false,
        },
        _ => false,
    };
    is_reset.then_some(owner)
}

/// Returns `true` if `event` clears a cache that holds only what earlier tests left in it.
pub fn clears_stale_cache(scope: TestScope, event: &Event) -> bool {
    let Some(cache) = match_cache_reset(scope, event) else { return false };
    let may_fill_cache = |other: &Event| {
        let root = other.term.get_root();
        let is_own = other.term.time >= TEST_START_TIME || other.term.range.source.path == event.term.range.source.path;
        scope.is_production_code(root)
            && (root.as_qualified_name().is_some_and(|name| name.starts_with(cache))
                || (is_own && other.kind != EventKind::Patch))
            && match_cache_reset(scope, other).is_none()
    };
    let events = scope.test.events();
    let preceding = &events[..events.partition_point(|it| it.term.time < event.term.time)];
    preceding.len() <= MAX_PRECEDING_EVENTS && !preceding.iter().any(may_fill_cache)
}

/// Returns `true` if `event` calls or assigns a setting of the runtime that `condition` does not read.
pub fn is_runtime_setting(scope: TestScope, event: &Event, condition: &Term) -> bool {
    event.term.args.first().is_some_and(|setting| {
        event.is_setup
            && scope.get_setup_names().runtime_settings.matches_term(setting)
            && !condition.contains_term(|it| it.hash == setting.hash)
    })
}

/// Returns `true` if `call` registers a function with a library that dispatches by name, and the test neither names that
/// function in a string nor lists the registry.
pub fn registers_unused_handler(scope: TestScope, call: &Term) -> bool {
    let [callee, handler] = &call.args[..] else { return false };
    // A decorator factory takes the name as an option.
    let registrar = callee.get_callee().filter(|_| callee.args.len() == 1).unwrap_or(callee);
    let names = scope.get_setup_names();
    let Some(name) = handler.as_qualified_name().map(|it| it.get_last_segment()) else { return false };
    let may_use_handler = |term: &Term| {
        term.as_string().is_some_and(|text| text.contains(name)) || names.handler_listings.matches_term(term)
    };
    call.kind == TermKind::Call
        && names.handler_registrars.matches_term(registrar)
        && scope.is_library(registrar.get_root())
        && !scope.test.test.trace.iter_subterms().any(may_use_handler)
}

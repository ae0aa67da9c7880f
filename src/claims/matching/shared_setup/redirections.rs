//! Accepts shared setup that points production code at a temporary location which the test leaves empty.

use rustc_hash::FxHashSet;

use super::temporary_paths::{is_temporary_path, match_directory_operation, split_path, strip_conversions};
use crate::claims::matching::indexed_test::scope::environment::get_variable_name;
use crate::claims::matching::indexed_test::scope::{TestScope, find_target_reference, get_write_target};
use crate::claims::matching::operands::split_option;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::trace::term::Term;
use crate::trace::{CallEffects, Event, Intrinsic, NameSet};
use crate::util::text::split_identifier;

/// The words that say that a variable or a function provides a location.
static LOCATION_WORDS: NameSet =
    NameSet::new("dir directory subdir subdirectory folder path root home file appdata localappdata workspace cache");

/// Returns the temporary path that `value` is, or that it returns if it is a function which at most creates directories.
fn match_location(value: &Term) -> Option<&Term> {
    let is_passive = |part: &Term| part.is_op(Intrinsic::Signature) || part.has_effect(CallEffects::CREATES_DIRECTORY);
    let path = match value.match_operator(Intrinsic::Lambda) {
        Some([result, parts @ ..]) => parts.iter().all(is_passive).then_some(result)?,
        _ => value,
    };
    is_temporary_path(path).then(|| strip_conversions(path))
}

/// Returns the name of the environment variable, or the reference, that `event` sets.
fn get_target_name<'t>(scope: TestScope, event: &'t Event) -> Option<&'t str> {
    let target = get_write_target(event)?;
    get_variable_name(target, scope.get_library_tables())
        .or_else(|| Some(find_target_reference(target)?.as_qualified_name()?.as_str()))
}

/// Returns `true` if `path` may be `location` or lie in it.
fn may_be_within(path: &Term, location: &Term) -> bool {
    let last_segment = split_path(location).and_then(<[Term]>::last).unwrap_or(location).as_string();
    let name = last_segment.and_then(|it| it.trim_end_matches('/').rsplit('/').next());
    let has_name = |it: &Term| name.zip(it.as_string()).is_some_and(|(name, text)| text.contains(name));
    (location.as_string().is_some() || is_temporary_path(path))
        && path.contains_term(|it| it.hash == location.hash || has_name(it))
}

/// Returns the operands of the calls with which the test may read or write a file.
fn list_accessed_paths(scope: TestScope) -> Vec<Term> {
    let may_access_file = |call: &&Term| {
        call.get_callee().is_some()
            && !is_temporary_path(call)
            && !is_constructor_call(call)
            && match_directory_operation(call).is_none()
            && scope.test.find_event_at(call.time).is_none_or(|event| get_write_target(event).is_none())
    };
    let calls = scope.test.test.trace.iter_subterms().filter(may_access_file);
    let operands = calls.flat_map(|call| call.args[1..].iter().chain(&call.args[0].args));
    let paths = operands.map(|it| split_option(it).map_or(it, |it| it.1));
    let mut hashes = FxHashSet::default();
    paths.filter(|path| hashes.insert(path.hash)).cloned().collect()
}

/// Returns `true` if the test passes a path in `location` to a call that may read or write a file there.
fn is_accessed(scope: TestScope, location: &Term) -> bool {
    let paths = scope.test.scope_cache.accessed_paths.get_or_init(|| list_accessed_paths(scope));
    paths.iter().any(|path| may_be_within(path, location))
}

/// Returns the location that `event` redirects a variable or a function to, if the test never accesses it.
fn match_redirection<'t>(scope: TestScope, event: &'t Event) -> Option<&'t Term> {
    let name = get_target_name(scope, event)?.rsplit(['.', '#']).next()?;
    let [_, value] = &event.term.args[..] else { return None };
    let location = match_location(value)?;
    (split_identifier(name).iter().any(|word| LOCATION_WORDS.contains(word)) && !is_accessed(scope, location))
        .then_some(location)
}

/// Returns `true` if `event` is a redirection, the creation of its directory, or the patch whose result it sets.
pub fn is_redirection(scope: TestScope, event: &Event) -> bool {
    let mut events = scope.test.events().iter().filter(|it| scope.is_shared_event(it));
    if let Some(directory) = match_directory_operation(&event.term).map(strip_conversions) {
        return event.term.has_effect(CallEffects::CREATES_DIRECTORY)
            && is_temporary_path(directory)
            && events
                .filter_map(|it| match_redirection(scope, it))
                .any(|it| it.contains_term(|it| it.hash == directory.hash));
    }
    if let Some([_]) = event.term.match_operator(Intrinsic::Patch) {
        let configures_patch = |it: &&Event| {
            get_write_target(it)
                .is_some_and(|it| it.find_outermost_objects().iter().any(|it| it.time == event.term.time))
        };
        return events.find(configures_patch).is_some_and(|it| match_redirection(scope, it).is_some());
    }
    match_redirection(scope, event).is_some()
}

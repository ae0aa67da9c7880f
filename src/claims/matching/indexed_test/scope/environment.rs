//! Recognizes reads and writes of environment variables, and the commands that only prepare a test run.

use super::{TestScope, get_write_target};
use crate::claims::matching::operands::split_option;
use crate::symbols::LibraryTables;
use crate::syntax::Operator;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Event, EventKind, Intrinsic, SetupNames};

/// Returns the name of the environment variable that `term` reads.
pub fn get_variable_name<'t>(term: &'t Term, tables: &LibraryTables) -> Option<&'t str> {
    let environments = &tables.environment_accessors;
    match (&term.kind, &term.args[..]) {
        (TermKind::Ref(name), _) => name.split_owner().filter(|(owner, _)| environments.contains(owner)).map(|it| it.1),
        (TermKind::Intrinsic(Intrinsic::Index), [owner, key]) if environments.matches_term(owner) => {
            Some(key.as_string()?)
        }
        (TermKind::Call, [callee, key, ..])
            if environments.matches_term(callee)
                || (callee.get_callee().is_none() && get_variable_name(callee, tables).is_some()) =>
        {
            Some(key.as_string()?)
        }
        (TermKind::Operator(Operator::Or | Operator::Coalesce), [variable, _]) => get_variable_name(variable, tables),
        _ => None,
    }
}

/// Returns the name of the environment variable that `event` sets, removes or reads.
pub fn get_accessed_variable<'t>(event: &'t Event, tables: &LibraryTables) -> Option<&'t str> {
    let get_key = || {
        let [owner, key, ..] = &event.term.args[..] else { return None };
        Some(key.as_string().filter(|_| tables.environment_accessors.matches_term(owner))?.as_str())
    };
    get_variable_name(&event.term, tables)
        .or_else(|| get_variable_name(get_write_target(event)?, tables))
        .or_else(get_key)
}

impl TestScope<'_> {
    pub fn get_setup_names(self) -> &'static SetupNames {
        self.test.get_library_names().setup_names
    }

    /// Returns `true` if `call` runs a command that builds the project, with no variable of its own, or if it is a step
    /// of setup that asks a program for its version.
    pub fn is_preparatory_command(self, call: &Term) -> bool {
        // A wrapper such as `promisify(execFile)` is called like the function that it wraps.
        let spawner = call.get_callee().map(|it| it.get_callee().and(it.args.get(1)).unwrap_or(it));
        if !spawner.is_some_and(|it| self.get_library_tables().process_spawners.matches_term(it)) {
            return false;
        }
        let (options, command): (Vec<_>, Vec<_>) =
            call.args[1..].iter().partition(|it| matches!(it.kind, TermKind::Record | TermKind::Keyword(_)));
        let arguments = command.into_iter().flat_map(|it| match it.kind {
            TermKind::List(_) => &it.args[..],
            _ => std::slice::from_ref(it),
        });
        let words = Vec::from_iter(arguments.map(|it| Some(it.as_string()?.as_str())));
        if let [programs @ .., Some("--version")] = &words[..] {
            // An interpreter and its script are paths. A literal second word is a subcommand, which may have effects.
            return matches!(programs, [_] | [None, _] | [_, None])
                && self
                    .test
                    .find_event_at(call.time)
                    .is_some_and(|it| it.is_setup && it.kind == EventKind::DiscardedCall);
        }
        let words: Option<Vec<_>> = words.into_iter().collect();
        let sets_variable = |option: &Term| {
            split_option(option)
                .is_some_and(|(name, value)| name == "env" && value.contains_term(|it| it.as_string().is_some()))
        };
        words.is_some_and(|words| self.get_setup_names().build_commands.contains(&words.join(" ").as_str()))
            && !options.iter().any(|it| it.contains_term(sets_variable))
    }
}

//! Decides which steps of shared setup cannot affect the assertion.

use rustc_hash::FxHashSet;

use super::infrastructure::Infrastructure;
use super::isolation::{clears_stale_cache, is_runtime_setting, registers_unused_handler};
use super::polling::is_readiness_polling;
use super::redirections::is_redirection;
use super::temporary_paths::{is_temporary_directory, names_temp_or_home_directory};
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::scope::environment::get_accessed_variable;
use crate::claims::matching::indexed_test::scope::stub_index::{has_only_constant_functions, is_mock};
use crate::claims::matching::indexed_test::scope::{TestScope, find_target_reference, get_write_target};
use crate::claims::matching::operands::{split_option, to_symbol};
use crate::claims::matching::slice::{Slice, Step};
use crate::finding::Side;
use crate::project::runner_config::Setting;
use crate::symbols::Symbol;
use crate::trace::term::Term;
use crate::trace::term_traversal::walk_objects;
use crate::trace::{Event, Intrinsic};
use crate::util::text::split_identifier;

impl Differ<'_> {
    /// Returns `true` if `event`, a step of `slice`, is shared setup that cannot affect the assertion.
    pub fn is_inert_event(&self, side: Side, event: &Event, slice: &Slice) -> bool {
        let (scope, term, tables) = (self.get_scope(side), &event.term, self.get_library_tables());
        if !scope.is_shared_event(event) {
            let call = term.match_operator(Intrinsic::ContextEntry).map_or(term, |manager| &manager[0]);
            return is_temporary_directory(call) && self.is_unobserved(Infrastructure::Directory, &[]);
        }
        // Creating a mock is inert. The steps that pass, install or configure it are compared separately.
        if is_mock(scope, term) {
            return true;
        }
        if let Some(stripped) = self.strip_inert_variables(side, term) {
            return stripped.args.len() == 2 && stripped.args[1].args.is_empty();
        }
        if is_redirection(scope, event)
            || is_runtime_setting(scope, event, &self.base_assertion.term)
            || registers_unused_handler(scope, term)
            || (side == Side::Head && clears_stale_cache(scope, event))
            || (event.is_setup && scope.is_preparatory_command(term))
        {
            return true;
        }
        let target = get_write_target(event);
        if let Some(name) = target.and_then(|it| Setting::parse_global_variable(it.as_string()?)) {
            return self.is_inert_variable(side, name, &[]);
        }
        if let Some((name, value)) = target.and_then(|it| Setting::parse_environment_variable(it.as_string()?)) {
            return self.is_inert_variable(side, name, &[Term::new_string(value, term.range.clone())]);
        }
        if let Some(name) = get_accessed_variable(event, tables) {
            return self.is_inert_variable(side, name, &term.args[1..])
                || (side == Side::Head && self.removes_unset_variable(event, name));
        }
        let is_asserted = || term.contains_term(|it| it.has_identity && slice.asserted_objects.contains(&it.time));
        if let Some(module) = self.match_registered_module(event) {
            return !is_asserted() && self.is_inert_mock(side, &module, &[]);
        }
        // Removing an exemption from automatic mocking adds a mock, which the code of the other revision may reach.
        if let Some([_, method]) = term.match_operator(Intrinsic::ModuleMock)
            && side == Side::Base
            && method.as_string().is_some_and(|it| it.to_lowercase().ends_with("unmock"))
        {
            return false;
        }
        // A library function that installs a patch, such as a fake clock, does not mock its own library.
        if target.is_some()
            && term.get_callee().is_some_and(|it| it.as_qualified_name().is_some() && scope.is_library(it))
        {
            return false;
        }
        match target.map(|it| (it, find_target_reference(it).and_then(to_symbol))) {
            Some((_, Some(symbol))) => !is_asserted() && self.is_inert_mock(side, &symbol, &term.args[1..]),
            Some((target, None)) => self.is_inert_stub_write(side, target, &term.args[1..]),
            None => {
                let loads_module = term.get_callee().is_some_and(|callee| tables.module_loaders.matches_term(callee));
                (loads_module && event.is_setup && !is_asserted()) || self.is_inert_call(side, event)
            }
        }
    }

    /// Returns the module that `event` replaces in the runtime's registry of loaded modules.
    fn match_registered_module(&self, event: &Event) -> Option<Symbol> {
        let registries = &self.get_library_tables().module_registries;
        let key = match get_write_target(event).and_then(|it| it.match_operator(Intrinsic::Index)) {
            Some([registry, key]) if registries.matches_term(registry) => key,
            _ => event.term.args.get(1).filter(|_| registries.matches_term(&event.term.args[0]))?,
        };
        to_symbol(&Term::new_reference(key.as_string()?.clone(), event.term.range.clone()))
    }

    fn is_inert_call(&self, side: Side, event: &Event) -> bool {
        let scope = self.get_scope(side);
        if let Some(function) = scope.match_reset_call(event) {
            // A method that empties a collection or a cache touches nothing else.
            let clears_only_receiver = matches!(event.term.args[0].get_last_segment(), Some("clear" | "cache_clear"));
            let can_reach = |scope: TestScope| {
                scope.can_reach_module(&function) || (!clears_only_receiver && scope.can_reach_imports_of(&function))
            };
            if !self.is_reachable(side, can_reach) {
                return true;
            }
        }
        let call = event.term.match_operator(Intrinsic::ContextEntry).map_or(&event.term, |manager| &manager[0]);
        if call.get_callee().and_then(Term::get_last_segment) == Some("chdir")
            && self.is_reachable(side, |scope| scope.depends_on_working_directory())
        {
            return false;
        }
        let sends_data = || {
            call.get_callee().and_then(Term::get_last_segment).is_some_and(|it| it.starts_with("send") || it == "write")
        };
        let infrastructure = if is_readiness_polling(scope, event) {
            Some(Infrastructure::Timeout)
        } else if self.get_library_tables().socket_constructors.matches_term(call.get_root()) && !sends_data() {
            Some(Infrastructure::Port)
        } else {
            // A wait outside fixtures and hooks may be an input, such as the time until an expiry.
            Infrastructure::from_call(call, self.get_library_tables())
                .filter(|it| event.is_setup || *it != Infrastructure::Timeout)
        };
        infrastructure.is_some_and(|it| self.is_unobserved(it, &[]))
    }

    /// Returns `true` if replacing `symbol` with `values` cannot affect the assertion.
    fn is_inert_mock(&self, side: Side, symbol: &Symbol, values: &[Term]) -> bool {
        let segments = || symbol.name.split(['.', '#', '/']);
        let is_ambient = || {
            segments().any(|segment| self.get_library_tables().ambient_modules.contains(segment))
                || self.get_test(side).get_library_names().runner_prefixes.iter().any(|it| symbol.name.starts_with(it))
        };
        let is_silenced_stream = segments().any(|it| matches!(it, "stdout" | "stderr" | "console"))
            && values.iter().all(has_only_constant_functions);
        let logging_or_telemetry = Infrastructure::from_name(&symbol.name, self.get_library_tables())
            .filter(|it| it.is_logging_or_telemetry());
        let is_home_directory =
            segments().next_back().is_some_and(|it| names_temp_or_home_directory(&split_identifier(it)));
        logging_or_telemetry
            .or(is_silenced_stream.then_some(Infrastructure::Logging))
            .is_some_and(|it| self.is_unobserved(it, &[]))
            || (is_home_directory && self.is_unobserved(Infrastructure::Directory, values))
            || (!is_ambient() && !self.is_reachable(side, |scope| scope.can_reach_module(symbol)))
    }

    /// Removes from the unmatched `steps` of `slice` the setup that cannot affect the assertion, and records it as refactorings.
    pub fn remove_inert_setup(&mut self, side: Side, slice: &Slice, steps: &mut Vec<Step>) {
        let is_inert = |step: &mut Step| {
            self.is_inert_event(side, step.event, slice) || self.writes_member_without_value(side, &step.event.term)
        };
        let mut inert = Vec::from_iter(steps.extract_if(.., is_inert));
        let is_unreachable_member = |pair: &&Term| {
            pair.is_op(Intrinsic::Pair)
                && split_option(pair).is_some_and(|(name, value)| {
                    let is_logger = Infrastructure::from_name(name, self.get_library_tables()).is_some();
                    is_logger
                        || !is_mock(self.get_scope(side), value)
                        || !self.is_reachable(side, |it| it.can_reach_member(name))
                })
        };
        // Configuring a mock is inert too if only inert setup and unreachable members of stubs contain that mock.
        let accepted =
            self.refactorings.iter().filter_map(|it| if side == Side::Base { &it.before } else { &it.after }.as_ref());
        let events = inert.iter().map(|step| step.event).filter(|it| !self.writes_member_without_value(side, &it.term));
        let inert_terms = events.map(|it| &it.term).chain(accepted.filter(is_unreachable_member));
        let mut objects = FxHashSet::default();
        walk_objects(inert_terms, |it| objects.insert(it.time), |_, _| {});
        for pair in &self.matched_terms {
            objects.remove(&if side == Side::Base { &pair.before } else { &pair.after }.time);
        }
        let configures_inert_mock = |step: &mut Step| {
            let mock = get_write_target(step.event).map(Term::find_outermost_objects).unwrap_or_default();
            self.get_scope(side).is_shared_event(step.event)
                && matches!(mock[..], [mock] if objects.contains(&mock.time) && !slice.asserted_objects.contains(&mock.time))
        };
        let configurations = Vec::from_iter(steps.extract_if(.., configures_inert_mock));
        inert.extend(configurations);
        inert.iter().for_each(|step| self.record_inert_term(side, &step.event.term));
    }
}

//! Applies effects that originate outside a test: module-level code and the runner configuration.

use super::{HeapId, Interpreter};
use crate::project::runner_config::filter::TestIdentity;
use crate::project::runner_config::{RunnerConfig, Setting};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, Event, EventKind, GuardKind, SkipReason};

/// Retains the module-level `events` after a file has loaded. A call whose result is assigned still affects
/// every test if its name starts with a configuration verb.
pub fn retain_global_events(interpreter: &mut Interpreter, mut events: Vec<Event>) {
    let is_configuration_call = |event: &&mut Event| {
        let (name, range) = (event.term.get_callee().and_then(Term::as_qualified_name), &event.term.range);
        event.kind == EventKind::Call
            && event.term.has_effect(CallEffects::CONFIGURES)
            && name.is_some()
            && range.extend_over_prefix("=").start < range.start
    };
    events.iter_mut().filter(is_configuration_call).for_each(|event| event.kind = EventKind::DiscardedCall);
    interpreter.restore_global_events(events);
}

/// Loads the test file at `path`, which runs in the same process as the current one, and discards its events.
pub fn load_sibling_module(interpreter: &mut Interpreter, path: &str) -> HeapId {
    let start_timestamp = interpreter.get_timestamp();
    let module = interpreter.load_module(path);
    interpreter.take_events(start_timestamp);
    module
}

/// Returns the range of `setting` including its key, because a value such as `true` is meaningless alone.
fn get_setting_range(setting: &Setting) -> SourceRange {
    let range = SourceRange::new(&setting.source, 0, setting.span);
    let before = range.source.text.get(..range.start as usize).unwrap_or_default().trim_end_matches(' ');
    let key = before.rsplit([' ', '\t', '\n', '{', ',']).next().filter(|key| key.ends_with(':'));
    key.map_or(range.clone(), |key| range.extend_over_prefix(key))
}

/// Records the setting `name`, whose `value` production code receives in every test. Most assertions never
/// read it, so it is recorded as a call that no assertion depends on: adding it causes only a notice unless
/// production code names it, and changing its value is a violation.
pub fn record_setting(interpreter: &mut Interpreter, name: &str, value: Term) {
    let range = value.range.extend_to_line_start();
    let setter = Term::new_reference(format!("setting {}", name.replace('.', " ")), range.clone());
    interpreter.record_event(Term::new(TermKind::Call, vec![setter, value], range), EventKind::Call);
}

/// Returns the name of the setting if `term` is a call that `record_setting` recorded.
pub fn get_setting_name(term: &Term) -> Option<&str> {
    term.get_callee()?.as_qualified_name()?.strip_prefix("setting ")
}

/// Applies `runner_config` to `test`.
pub fn apply_runner_config(interpreter: &mut Interpreter, runner_config: &RunnerConfig, test: &TestIdentity) {
    if !runner_config.selects_test(test) && !interpreter.project.is_selected_by_command(test) {
        if let Some(setting) = runner_config.find_exclusion(&test.path).or_else(|| runner_config.find_deselection(test))
        {
            interpreter.disable_test(SkipReason::with_explanation(get_setting_range(&setting), setting.canonical_form));
        }
        // An unknown command may still select a file that the runner does not discover, so its claims count, but they
        // cannot replace the claims of a discovered file.
        if let Some(setting) = runner_config.find_omission(&test.path) {
            interpreter.add_test_guard(&Term::new_op(GuardKind::NotCollected, Vec::new(), get_setting_range(&setting)));
        }
    }
    for setting in &runner_config.global_settings {
        let range = get_setting_range(setting);
        interpreter.record_patch(Term::new_string(&setting.canonical_form, range.clone()), Vec::new(), &range);
    }
    for (name, setting) in &runner_config.settings {
        record_setting(interpreter, name, Term::new_string(&setting.canonical_form, get_setting_range(setting)));
    }
}

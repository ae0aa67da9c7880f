//! Recognizes the steps with which setup waits for a service to become ready.

use crate::claims::matching::indexed_test::scope::TestScope;
use crate::claims::matching::operands::split_option;
use crate::trace::term::Term;
use crate::trace::{CallEffects, Event, Intrinsic, NameSet};

/// The maximum number of events between a probe and the sleep of its loop.
const MAX_PROBE_DISTANCE: usize = 12;
/// An unconditional sleep after more events than this is not treated as polling.
const MAX_PRECEDING_EVENTS: usize = 200;

static SLEEP_FUNCTIONS: NameSet = NameSet::new("sleep setTimeout");
/// Library functions that only read the state of a service, a response or the clock.
static PROBE_FUNCTIONS: NameSet = NameSet::new(
    "get head fetch urlopen ping connect json text read raise_for_status status poll time monotonic perf_counter now",
);
/// Options with which a request may change the state of a service.
static PAYLOAD_OPTIONS: NameSet = NameSet::new("method body data json");

fn get_function_name(call: &Term) -> Option<&str> {
    call.get_callee()?.get_last_segment()
}

/// Returns `true` if `step` sleeps, directly or through a promise that a timer resolves.
fn is_sleep(step: &Term) -> bool {
    let calls_sleep = |call: &Term| get_function_name(call).is_some_and(|name| SLEEP_FUNCTIONS.contains(name));
    match &step.args[..] {
        [_, executor] if step.has_effect(CallEffects::CONSTRUCTS_PROMISE) => {
            let mut calls = executor.args.iter().filter(|it| it.has_identity).peekable();
            calls.peek().is_some() && calls.all(calls_sleep)
        }
        _ => calls_sleep(step),
    }
}

fn is_probe(scope: TestScope, step: &Term) -> bool {
    let has_payload = || {
        let mut options = step.args[1..].iter().flat_map(|arg| arg.args.iter().chain([arg]));
        options.any(|it| split_option(it).is_some_and(|(name, _)| PAYLOAD_OPTIONS.contains(name)))
    };
    get_function_name(step).is_some_and(|name| PROBE_FUNCTIONS.contains(name))
        && scope.is_library(step.get_root())
        && !has_payload()
}

/// Returns `true` if `event` is a sleep in setup, or a probe or an exit of a loop that sleeps.
pub fn is_readiness_polling(scope: TestScope, event: &Event) -> bool {
    let events = scope.test.events();
    let index = events.partition_point(|it| it.term.time < event.term.time);
    let step = match (event.term.as_intrinsic(), &event.term.args[..]) {
        (Some(Intrinsic::ContextEntry | Intrinsic::SchedulerYield), [operand]) => operand,
        _ => &event.term,
    };
    if !event.is_setup {
        return false;
    }
    if is_sleep(step) {
        // After production code has run or data was stored, the time that passes may be an input, as for an expiry.
        let may_create_expiring_state = |it: &Event| {
            it.term.get_callee().is_some()
                && (it.term.has_effect(CallEffects::PERSISTS) || scope.is_production_code(it.term.get_root()))
        };
        return !event.guards.is_empty()
            || (index <= MAX_PRECEDING_EVENTS && !events[..index].iter().any(may_create_expiring_state));
    }
    let is_loop_step = step.is_op(Intrinsic::SingleIteration)
        || (!event.guards.is_empty() && (step.is_op(Intrinsic::Raise) || is_probe(scope, step)));
    let mut neighbors = events.iter().skip(index.saturating_sub(MAX_PROBE_DISTANCE)).take(2 * MAX_PROBE_DISTANCE);
    is_loop_step && neighbors.any(|it| it.is_setup && !it.guards.is_empty() && is_sleep(&it.term))
}

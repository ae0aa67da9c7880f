//! Compares lists of unmodelled options, and describes their differences.

use std::collections::BTreeSet;

use crate::claims::matching::create_change;
use crate::finding::{Change, ChangeKind, Side};
use crate::project::runner_config::Setting;
use crate::project::runner_config::options::UnmodelledOption;
use crate::trace::term::SourceRange;

const UNKNOWN_EFFECT: &str = "the gate cannot tell its effect";

/// A change, and whether a passing result of the test would show that it is harmless.
pub struct RunChange {
    pub change: Change,
    pub is_verifiable: bool,
}

pub fn contains_option(options: &[UnmodelledOption], option: &UnmodelledOption) -> bool {
    options.iter().any(|it| it.is_preserved_by(option))
}

pub fn list_missing_options<'a>(
    options: &'a [UnmodelledOption],
    others: &'a [UnmodelledOption],
) -> impl Iterator<Item = &'a UnmodelledOption> {
    options.iter().filter(|option| !contains_option(others, option))
}

/// Returns a change for each `added` option, paired with the `removed` one of the same name, and for the remainder.
pub fn describe_options(removed: Vec<&UnmodelledOption>, added: Vec<&UnmodelledOption>) -> Vec<RunChange> {
    fn get_name(option: &UnmodelledOption) -> &str {
        let text = &option.setting.canonical_form;
        text.split(if text.starts_with('-') { &[' '][..] } else { &[':', '='] }).next().unwrap_or_default()
    }
    let create_run_change = |option: &UnmodelledOption, side, before: Option<&UnmodelledOption>, after: String| {
        let Setting { source, span, .. } = &option.setting;
        let before = before.map(|it| it.setting.canonical_form.clone());
        let change =
            create_change(ChangeKind::Disabled, &SourceRange::new(source, 0, *span), side, before, Some(after));
        RunChange { change, is_verifiable: !option.alters_outcome }
    };
    let describe_added = |option: &&UnmodelledOption| {
        let (text, old) = (&option.setting.canonical_form, removed.iter().find(|it| get_name(it) == get_name(option)));
        let is_dependency_edited = old.is_some_and(|it| it.setting.canonical_form == *text);
        let edit = if is_dependency_edited { "the code or file that it depends on is edited; " } else { "" };
        create_run_change(
            option,
            Side::Head,
            old.copied().filter(|_| !is_dependency_edited),
            format!("{text} ({edit}{UNKNOWN_EFFECT})"),
        )
    };
    let added_names: BTreeSet<_> = added.iter().map(|it| get_name(it)).collect();
    let unpaired = removed.iter().filter(|it| !added_names.contains(get_name(it)));
    let unpaired =
        unpaired.map(|it| create_run_change(it, Side::Base, Some(it), format!("removed ({UNKNOWN_EFFECT})")));
    added.iter().map(describe_added).chain(unpaired).collect()
}

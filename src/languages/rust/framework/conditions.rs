//! Turns the attributes and settings that decide whether a test runs into guards and markers.

use std::rc::Rc;

use crate::interpreter::Interpreter;
use crate::languages::rust::crates::Module;
use crate::languages::rust::crates::cfg::{self, Polarity, Requirements};
use crate::languages::rust::crates::manifest::{Package, Requirement};
use crate::languages::rust::syntax::items::Attribute;
use crate::languages::rust::test_commands::create_feature_marker;
use crate::trace::term::{SourceRange, Term};
use crate::trace::{GuardKind, SkipReason};

/// Makes the running test depend on `requirements`, which the attribute at `range` states.
pub fn apply_requirements(interpreter: &mut Interpreter, requirements: Requirements, range: &SourceRange) {
    match requirements {
        Some(forms) => forms.into_iter().for_each(|canonical_form| {
            apply_requirement(interpreter, &Requirement { canonical_form, range: range.clone() })
        }),
        None => interpreter.disable_test(SkipReason::new(range.clone())),
    }
}

pub fn apply_requirement(interpreter: &mut Interpreter, Requirement { canonical_form, range }: &Requirement) {
    interpreter.add_test_guard(&Term::new_op(
        GuardKind::NotCollected,
        vec![Term::new_string(canonical_form, range.clone())],
        range.clone(),
    ));
}

/// Applies those of `attributes`, which are written in `module`, that determine whether the test runs.
pub fn apply_conditions(interpreter: &mut Interpreter, module: &Module, attributes: &[Attribute]) {
    let is_always_test = attributes.iter().any(|it| cfg::is_test_attribute(it) && it.conditions.is_empty());
    for attribute in attributes {
        let requirements = match attribute.get_last_segment() {
            "cfg" => cfg::eval_attributes(std::slice::from_ref(attribute), &module.package),
            "ignore" => cfg::eval_attribute_conditions(attribute, Polarity::Negative, &module.package),
            "case" | "test_case" => cfg::eval_attribute_conditions(attribute, Polarity::Positive, &module.package),
            _ if cfg::is_test_attribute(attribute) && !is_always_test => {
                cfg::eval_attribute_conditions(attribute, Polarity::Positive, &module.package)
            }
            _ => continue,
        };
        apply_requirements(interpreter, requirements, &module.resolve_span(attribute.code.get_span()));
    }
}

/// Returns a marker for each feature that a test in `module` with `attributes` requires.
pub fn list_markers(module: &Rc<Module>, attributes: &[Attribute]) -> Vec<String> {
    let inherited = module
        .iter_ancestors()
        .flat_map(|it| it.declaration.iter().flat_map(|item| &item.attributes).chain(&it.written.inner_attributes));
    let requirements = inherited
        .chain(attributes)
        .filter_map(|it| cfg::eval_attributes(std::slice::from_ref(it), &Package::default()));
    let target_requirements =
        module.iter_ancestors().flat_map(|it| &it.requirements).map(|it| it.canonical_form.clone());
    let to_marker = |form: String| Some(create_feature_marker(form.strip_prefix("feature = ")?.trim_matches('"')));
    requirements.flatten().chain(target_requirements).filter_map(to_marker).collect()
}

//! Compares two calls by the parameter that each value is bound to.

use super::ApiChange;
use super::differ::{Differ, MAX_DIFFERENCES};
use super::operands::{get_receiver, to_symbol};
use super::optional_arguments::{BoundArgument, RECEIVER, contains_constant};
use crate::finding::{ChangeKind, Side};
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::symbols::{Parameter, Signature};
use crate::syntax::Name;
use crate::trace::CallEffects;
use crate::trace::term::{SourceRange, Term, TermKind};

/// The leading parameters of a request method in common HTTP clients.
const HTTP_REQUEST_PARAMETERS: [&str; 2] = ["url", "data"];

/// Whether a function became a method or the reverse, so that an argument and the receiver swapped roles.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Receiver {
    Moved,
    Unchanged,
}

fn get_keyword(arg: &Term) -> Option<&Name> {
    if let TermKind::Keyword(name) = &arg.kind { Some(name) } else { None }
}

/// Returns `true` if `argument` is a record whose keys are all still individual parameters of `signature`.
fn wraps_parameters(argument: &BoundArgument, signature: Option<&Signature>) -> bool {
    let params = signature.map_or(&[][..], |it| &it.params);
    let is_plain = |name: &Name| params.iter().any(|param| param.name == *name && param.fields.is_empty());
    let is_parameter = |pair: &Term| pair.args[0].as_string().is_some_and(is_plain);
    argument.value.kind == TermKind::Record && is_plain(&argument.name) && argument.value.args.iter().all(is_parameter)
}

/// Returns `true` if calls `a` and `b` have the same callee and only positional arguments, and `b` has one of `a`'s at
/// another index. The arguments are then reported as the items of a list are.
fn shifts_arguments(a: &Term, b: &Term) -> bool {
    let mut differing = a.args.iter().zip(&b.args).filter(|(old, new)| old.hash != new.hash).take(MAX_DIFFERENCES);
    let contains = |call: &Term, arg: &Term| call.args.iter().any(|it| it.hash == arg.hash);
    a.args[0].hash == b.args[0].hash
        && a.args.iter().chain(&b.args).all(|arg| get_keyword(arg).is_none())
        && differing.any(|(old, new)| contains(b, old) || contains(a, new))
}

impl Differ<'_> {
    pub(super) fn compare_arguments(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let (old, new) = (&a.args[0], &b.args[0]);
        let became_method = || {
            get_receiver(b).is_some()
                && to_symbol(old)
                    .zip(new.get_last_segment())
                    .is_some_and(|(old, new)| self.symbol_diff.became_method(&old, new))
        };
        let became_function = || {
            get_receiver(a).is_some()
                && old
                    .get_last_segment()
                    .zip(to_symbol(new))
                    .is_some_and(|(old, new)| self.symbol_diff.became_function(old, &new))
        };
        if became_method() || became_function() {
            return self.compare_by_parameter(a, b, Receiver::Moved, kind);
        }
        self.compare_terms(old, new, kind);
        let has_same_shape =
            a.args.len() == b.args.len() && a.args.iter().zip(&b.args).all(|(a, b)| get_keyword(a) == get_keyword(b));
        let compare_in_order =
            |differ: &mut Self| a.args.iter().zip(&b.args).skip(1).for_each(|(a, b)| differ.compare_terms(a, b, kind));
        if !has_same_shape {
            if !self.try_match(|differ| differ.compare_regrouped_arguments(a, b, kind)) {
                let (start, start_index) = (self.create_checkpoint(), self.differences.len());
                self.compare_by_parameter(a, b, Receiver::Unchanged, kind);
                if !self.stops_at_first_difference && self.differences.len() > start_index && shifts_arguments(a, b) {
                    self.restore_checkpoint(start);
                    self.compare_aligned_lists(a, b, kind);
                }
            }
        } else if (a.literal_hash == b.literal_hash
            && a.args.iter().zip(&b.args).skip(1).filter(|(a, b)| a.hash != b.hash).count() > 1)
            || self.wraps_argument(a, b)
        {
            self.keep_closest_match(compare_in_order, |differ| {
                differ.compare_by_parameter(a, b, Receiver::Unchanged, kind)
            });
        } else {
            compare_in_order(self);
        }
    }

    /// Compares calls `a` and `b` of a function whose parameters the diff regroups. Values are matched by name,
    /// regardless of which options object contains them.
    fn compare_regrouped_arguments<'t>(&mut self, a: &'t Term, b: &'t Term, kind: ChangeKind) {
        let has_options = |call: &Term| call.args[1..].iter().any(|arg| arg.kind == TermKind::Record);
        let count_parameters = |side, call: &Term| self.find_signature(side, &call.args[0]).map(|it| it.params.len());
        let may_be_regrouped = a.literal_hash == b.literal_hash && has_options(a) && has_options(b);
        if !may_be_regrouped
            || count_parameters(Side::Base, a).zip(count_parameters(Side::Head, b)).is_none_or(|(old, new)| old == new)
        {
            return self.record_difference(kind, None, None);
        }
        let [mut old, mut new] = [(Side::Base, a), (Side::Head, b)].map(|(side, call)| {
            let expand_options =
                |it: BoundArgument<'t>| self.get_option_fields(side, it.value).unwrap_or_else(|| vec![it]);
            Vec::from_iter(self.bind_arguments(side, call).into_iter().flat_map(expand_options))
        });
        self.match_arguments(&mut old, &mut new, kind, |differ, x, y| differ.is_same_name(&x.name, &y.name));
        match old.is_empty() && new.is_empty() {
            true => self.record_call_refactoring(a, b),
            false => self.record_difference(kind, None, None),
        }
    }

    /// Returns `true` if an argument may have been wrapped in an options object, or unwrapped from one.
    fn wraps_argument(&self, a: &Term, b: &Term) -> bool {
        a.args.iter().zip(&b.args).skip(1).any(|(a, b)| {
            a.hash != b.hash && a.literal_hash == b.literal_hash && (a.kind != b.kind || a.args.len() != b.args.len())
        })
    }

    pub(super) fn find_signature(&self, side: Side, callee: &Term) -> Option<Signature> {
        match to_symbol(callee) {
            Some(symbol) => self.symbol_diff.get_signature(side, &symbol),
            None => self.symbol_diff.get_method_signature(side, callee.get_last_segment()?),
        }
    }

    fn bind_arguments<'t>(&self, side: Side, call: &'t Term) -> Vec<BoundArgument<'t>> {
        let signature = self.find_signature(side, &call.args[0]);
        let get_parameter_name = |index: usize| match &signature {
            Some(signature) => signature.params.get(index).map(|it| it.name.clone()).filter(|it| !it.is_empty()),
            None => HTTP_REQUEST_PARAMETERS
                .get(index)
                .filter(|_| call.has_effect(CallEffects::SENDS_HTTP_REQUEST))
                .map(|name| Name::from(*name)),
        };
        let bind_argument = |(index, arg): (usize, &'t Term)| match get_keyword(arg) {
            Some(name) => BoundArgument { name: name.clone(), index: None, value: &arg.args[0] },
            None => BoundArgument {
                name: get_parameter_name(index).unwrap_or_else(|| format!("#{index}").into()),
                index: Some(index),
                value: arg,
            },
        };
        call.args[1..].iter().enumerate().map(bind_argument).collect()
    }

    /// Returns the fields of `value` if it is an options object: a record, or an instance of a class that exists only
    /// on `side`.
    fn get_option_fields<'t>(&self, side: Side, value: &'t Term) -> Option<Vec<BoundArgument<'t>>> {
        if value.kind == TermKind::Record {
            let bind_field = |pair: &'t Term| {
                Some(BoundArgument { name: pair.args[0].as_string()?.clone(), index: None, value: &pair.args[1] })
            };
            return value.args.iter().map(bind_field).collect::<Option<Vec<_>>>().filter(|fields| !fields.is_empty());
        }
        let (class, other) = (
            value.get_callee().filter(|_| is_constructor_call(value))?,
            if side == Side::Base { Side::Head } else { Side::Base },
        );
        let is_new = self.find_signature(side, class).is_some() && self.find_signature(other, class).is_none();
        is_new.then(|| {
            self.bind_arguments(side, value).into_iter().map(|it| BoundArgument { index: None, ..it }).collect()
        })
    }

    /// Compares the arguments of calls `a` and `b`, paired by parameter name, then by index, then as option fields.
    fn compare_by_parameter(&mut self, a: &Term, b: &Term, receiver: Receiver, kind: ChangeKind) {
        let moves_receiver = receiver == Receiver::Moved;
        let (mut old, mut new) = (self.bind_arguments(Side::Base, a), self.bind_arguments(Side::Head, b));
        let mut is_refactored = moves_receiver;
        if moves_receiver {
            let bind_receiver = |value| BoundArgument { name: RECEIVER.into(), index: None, value };
            old.extend(get_receiver(a).map(bind_receiver));
            new.extend(get_receiver(b).map(bind_receiver));
            self.match_arguments(&mut old, &mut new, kind, |differ, x, y| {
                (x.name == RECEIVER || y.name == RECEIVER)
                    && differ.try_match(|differ| differ.compare_terms(x.value, y.value, kind))
            });
            // The function's leading arguments may have moved to the constructor.
            for (side, arguments) in [(Side::Base, &mut old), (Side::Head, &mut new)] {
                if let Some(fields) = arguments
                    .last()
                    .filter(|it| it.name == RECEIVER)
                    .and_then(|it| self.get_option_fields(side, it.value))
                {
                    arguments.splice(arguments.len() - 1.., fields);
                }
            }
        }
        let is_same_name = |differ: &mut Self, x: &BoundArgument, y: &BoundArgument| {
            x.name == y.name || (!x.name.starts_with('#') && differ.is_same_name(&x.name, &y.name))
        };
        let is_same_kind = |x: &BoundArgument, y: &BoundArgument| {
            (x.value.kind == TermKind::Record) == (y.value.kind == TermKind::Record)
        };
        is_refactored |= self.match_arguments(&mut old, &mut new, kind, |differ, x, y| {
            is_same_kind(x, y)
                && (x.name == y.name || differ.get_option_fields(Side::Head, y.value).is_none())
                && is_same_name(differ, x, y)
        });
        if !moves_receiver {
            let matches_by_index = |differ: &mut Self, x: &BoundArgument, y: &BoundArgument| {
                x.index.is_some()
                    && x.index == y.index
                    && differ.try_match(|differ| differ.compare_terms(x.value, y.value, kind))
            };
            let is_head_parameter = |differ: &Self, x: &BoundArgument| {
                differ
                    .find_signature(Side::Head, &b.args[0])
                    .is_some_and(|it| it.params.iter().any(|it| it.name == x.name))
            };
            self.match_arguments(&mut old, &mut new, kind, |differ, x, y| {
                !is_head_parameter(differ, x) && matches_by_index(differ, x, y)
            });
        }
        if !old.is_empty() && !new.is_empty() {
            for (side, call, arguments) in [(Side::Base, a, &mut old), (Side::Head, b, &mut new)] {
                let signature = self.find_signature(side, &call.args[0]);
                let may_be_options = |it: &BoundArgument| {
                    (it.index.is_some() || signature.is_some()) && !wraps_parameters(it, signature.as_ref())
                };
                *arguments = std::mem::take(arguments)
                    .into_iter()
                    .flat_map(|it| {
                        self.get_option_fields(side, it.value)
                            .filter(|_| may_be_options(&it))
                            .unwrap_or_else(|| vec![it])
                    })
                    .collect();
            }
            let initial_count = old.len();
            // A field may be capitalized to export it.
            self.match_arguments(&mut old, &mut new, kind, |differ, x, y| {
                x.name.eq_ignore_ascii_case(&y.name) || is_same_name(differ, x, y)
            });
            self.match_arguments_by_order(&mut old, &mut new, b, kind);
            is_refactored |= old.len() < initial_count;
        }
        let library_names = self.head_test.get_library_names();
        let is_constant = |differ: &Self, it: &BoundArgument| {
            to_symbol(it.value).is_some_and(|name| differ.symbol_diff.is_constant(&name))
        };
        let is_expected = self.is_expected_value(b, kind) && (!b.has_identity || is_constructor_call(b));
        let is_allowed = |differ: &Self, it: &BoundArgument| {
            !is_expected
                && !contains_constant(it.value, library_names, 0)
                && !is_constant(differ, it)
                && differ.can_add_argument(b, it)
        };
        for added in new
            .extract_if(.., |it| {
                is_allowed(self, it)
                    || (!is_expected && self.passes_on_null_default(b, it))
                    || self.is_newly_required_setup_field(b, &it.name, &it.value.range, kind)
            })
            .collect::<Vec<_>>()
        {
            self.record_refactoring(None, Some(added.value));
            self.record_api_change(ApiChange::InputAdded);
        }
        is_refactored |= old
            .extract_if(.., |it| {
                !contains_constant(it.value, library_names, 0) && new.is_empty() && self.can_remove_argument(b, it)
            })
            .count()
            > 0;
        if !old.is_empty() || !new.is_empty() {
            self.record_argument_differences(a, b, &old, &new, kind);
        } else if is_refactored {
            self.record_call_refactoring(a, b);
        }
    }

    /// Returns `true` if `added` is the null default of a helper's parameter, passed on to a new parameter of `call`
    /// whose default is null too.
    fn passes_on_null_default(&self, call: &Term, added: &BoundArgument) -> bool {
        let find_parameter = |side| {
            self.find_signature(side, &call.args[0]).map(|it| it.params.into_iter().find(|it| it.name == added.name))
        };
        added.value.is_nullish()
            && !call.range.contains(&added.value.range)
            && !self.head_test.test.range.contains(&added.value.range)
            && matches!(find_parameter(Side::Base), Some(None))
            && find_parameter(Side::Head).flatten().is_some_and(|it| it.has_null_default)
    }

    /// Matches the positional arguments `old` with the options `new` in source order, if the diff replaces those
    /// parameters with those options: `resize(1, 2)` and `resize({ width: 1, height: 2 })`.
    fn match_arguments_by_order(
        &mut self,
        old: &mut Vec<BoundArgument>,
        new: &mut Vec<BoundArgument>,
        call: &Term,
        kind: ChangeKind,
    ) {
        let Some(callee) = to_symbol(&call.args[0]).filter(|_| !old.is_empty() && old.len() == new.len()) else {
            return;
        };
        let [before, after] = [Side::Base, Side::Head]
            .map(|side| self.symbol_diff.get_signature(side, &callee).map(|it| it.params).unwrap_or_default());
        let takes_options = |index: usize| call.args.get(index + 1).is_some_and(|arg| arg.kind == TermKind::Record);
        let is_removed = |it: &BoundArgument| {
            let is_kept = |(index, param): (usize, &Parameter)| {
                (param.name == it.name && !takes_options(index)) || param.fields.contains(&it.name)
            };
            it.index.is_some() && !after.iter().enumerate().any(is_kept)
        };
        let is_new = |it: &BoundArgument| {
            it.index.is_none() && before.iter().all(|param| param.name != it.name && !param.fields.contains(&it.name))
        };
        new.sort_by_key(|it| it.value.range.start);
        let compare_in_order = |differ: &mut Self| {
            old.iter().zip(new.iter()).for_each(|(x, y)| differ.compare_terms(x.value, y.value, kind))
        };
        if old.iter().all(is_removed)
            && new.iter().all(is_new)
            && self.symbol_diff.is_defining_file_edited(&callee)
            && self.try_match(compare_in_order)
        {
            old.clear();
            new.clear();
        }
    }

    fn record_argument_differences(
        &mut self,
        a: &Term,
        b: &Term,
        old: &[BoundArgument],
        new: &[BoundArgument],
        kind: ChangeKind,
    ) {
        let create_leaf = |range: SourceRange, hash| Term::new_digest(hash, range);
        let create_argument_leaf = |it: &BoundArgument| {
            let range = it.value.range.extend_over_prefix(&format!("{}=", it.name));
            let value = create_leaf(range.clone(), it.value.hash);
            match it.index.is_none() && it.name != RECEIVER && !range.text().contains(it.name.as_str()) {
                true => Term::new(TermKind::Keyword(it.name.clone()), vec![value], range),
                false => value,
            }
        };
        let create_call_leaf = |call: &Term| create_leaf(call.range.clone(), call.hash);
        if old.is_empty() || new.is_empty() {
            old.iter().for_each(|it| self.record_difference(kind, Some(&create_argument_leaf(it)), None));
            for added in new {
                // If the base call already used this value, its definition was not edited, so report the whole call.
                let is_reused = |old: &Term| old.hash == added.value.hash && !a.range.contains(&old.range);
                match a.range.text() != b.range.text()
                    && !b.range.contains(&added.value.range)
                    && a.args.iter().any(|arg| arg.contains_term(is_reused))
                {
                    true => self.record_difference(kind, Some(&create_call_leaf(a)), Some(&create_call_leaf(b))),
                    false => self.record_difference(kind, None, Some(&create_argument_leaf(added))),
                }
            }
        } else if let ([removed], [added], true) = (old, new, a.range.text() == b.range.text()) {
            let create_line_leaf = |it: &BoundArgument| {
                create_leaf(it.value.range.extend_to_line_start().extend_to_line_end(), it.value.hash)
            };
            self.record_difference(kind, Some(&create_line_leaf(removed)), Some(&create_line_leaf(added)));
        } else {
            self.record_difference(kind, Some(&create_call_leaf(a)), Some(&create_call_leaf(b)));
        }
    }

    /// Compares the arguments of `old` and `new` that `predicate` pairs, and removes them. Returns `true` if one of
    /// them changed its index or became a keyword argument.
    fn match_arguments(
        &mut self,
        old: &mut Vec<BoundArgument>,
        new: &mut Vec<BoundArgument>,
        kind: ChangeKind,
        predicate: impl Fn(&mut Self, &BoundArgument, &BoundArgument) -> bool,
    ) -> bool {
        let mut has_moved = false;
        old.retain(|x| {
            let Some(index) = new.iter().position(|y| predicate(self, x, y)) else { return true };
            let y = new.remove(index);
            has_moved |= x.index != y.index;
            self.compare_terms(x.value, y.value, kind);
            false
        });
        has_moved
    }

    /// Returns `true`, and records a refactoring, if `a` and `b` access a field that became a method, or the reverse.
    pub(super) fn compare_accessors(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let match_getter = |call: &'_ Term| {
            call.get_callee().filter(|_| call.args.len() == 1 && get_receiver(call).is_some()).cloned()
        };
        let (old, new, method_side) = match (match_getter(a), match_getter(b)) {
            (None, Some(new)) if matches!(a.kind, TermKind::Member(_)) => (a.clone(), new, Side::Head),
            (Some(old), None) if matches!(b.kind, TermKind::Member(_)) => (old, b.clone(), Side::Base),
            _ => return false,
        };
        let is_method = |side| self.find_signature(side, if side == Side::Base { &old } else { &new }).is_some();
        let is_proven = [Side::Base, Side::Head].into_iter().all(|side| is_method(side) == (side == method_side));
        // Calling a field that is still a field fails, but an assertion on an uncalled method may always pass.
        let is_same =
            (method_side == Side::Head || is_proven) && self.try_match(|differ| differ.compare_terms(&old, &new, kind));
        if is_same {
            self.record_call_refactoring(a, b);
        }
        is_same
    }
}

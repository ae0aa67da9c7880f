//! Finds the members of a test's stubs that run only if code names them, and the mocks that only such members hold.

use rustc_hash::FxHashSet;

use super::TestScope;
use crate::claims::matching::operands::split_option;
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, EventKind, Intrinsic};
use crate::util::text::is_word_character;

/// The code that receives a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Recipient {
    Test,
    ProductionCode,
    /// A library uses members without naming them in the project's code.
    Library,
    /// The value is part of a class of which only private state is accessed, as in `Factory._meta`.
    PrivateState,
}

#[derive(Default)]
pub struct StubIndex {
    /// The addresses of the record entries and keyword arguments that are members of stubs.
    member_addresses: FxHashSet<usize>,
    /// The addresses of the static methods of data factories that production code does not receive.
    factory_method_addresses: FxHashSet<usize>,
    /// The hashes of the classes that the test uses other than through their private state.
    used_class_hashes: FxHashSet<u128>,
}

pub fn is_mock(scope: TestScope, term: &Term) -> bool {
    term.has_effect(CallEffects::CREATES_MOCK_FUNCTION)
        || scope.test.get_library_names().mock_classes.iter().any(|class| term.match_call(class).is_some())
}

/// Returns `true` if `term` is a function or a mock of one.
pub fn is_function(scope: TestScope, term: &Term) -> bool {
    term.is_op(Intrinsic::Lambda) || is_mock(scope, term)
}

/// Returns `true` if `value` is a function, or a record of functions and of such records.
pub fn consists_of_functions(scope: TestScope, value: &Term) -> bool {
    match value.kind {
        TermKind::Record => {
            !value.args.is_empty() && value.args.iter().all(|it| consists_of_functions(scope, &it.args[1]))
        }
        _ => is_function(scope, value),
    }
}

/// Returns `true` if every function in `value` has no effect and returns a constant, as `() => null` does.
pub fn has_only_constant_functions(value: &Term) -> bool {
    let is_constant = |part: &Term| {
        part.as_literal().is_some()
            || part.kind == TermKind::Record
            || matches!(
                part.as_intrinsic(),
                Some(Intrinsic::Signature | Intrinsic::Cycle | Intrinsic::Receiver | Intrinsic::LoggingResult)
            )
    };
    !value.contains_term(|it| it.match_operator(Intrinsic::Lambda).is_some_and(|parts| !parts.iter().all(is_constant)))
}

/// Returns the target of `step` if it is an assignment.
fn get_assigned_target(step: &Term) -> Option<&Term> {
    step.match_operator(Intrinsic::Assignment).or(step.match_operator(Intrinsic::Patch))?.first()
}

/// Returns the mock whose result or attribute `step` sets.
pub fn get_configured_mock<'t>(scope: TestScope, step: &'t Term) -> Option<&'t Term> {
    let member = step.get_callee().or(get_assigned_target(step))?;
    let mock = member.args.first().filter(|_| matches!(member.kind, TermKind::Member(_)))?;
    let is_call_of_member = step.get_callee().is_some() && !mock.has_effect(CallEffects::CREATES_MOCK_FUNCTION);
    (is_mock(scope, mock) && !is_call_of_member).then_some(mock)
}

/// Returns the class whose private state `term` reads, as `Factory._meta.session` does.
fn find_private_state_owner(term: &Term) -> Option<&Term> {
    let members =
        std::iter::successors(Some(term), |it| it.args.first()).take_while(|it| matches!(it.kind, TermKind::Member(_)));
    let innermost = members.last().filter(|it| it.get_last_segment().is_some_and(|name| name.starts_with('_')))?;
    innermost.args.first().filter(|owner| owner.is_op(Intrinsic::Class))
}

fn is_data_factory(scope: TestScope, class: &Term) -> bool {
    class.args.iter().any(|base| scope.get_library_tables().data_factories.matches_term(base))
}

/// Returns `true` if `step` assigns to the private state of a data factory that the test does not use.
pub fn writes_unused_factory(scope: TestScope, step: &Term) -> bool {
    let class = get_assigned_target(step).and_then(find_private_state_owner);
    class.is_some_and(|class| {
        is_data_factory(scope, class) && !scope.get_stubs().used_class_hashes.contains(&class.hash)
    })
}

fn list_root_terms<'a>(scope: TestScope<'a>) -> Vec<&'a Term> {
    // A mock's creation is an event, but does not pass the mock to anything.
    let events = scope.test.events().iter().filter(|it| it.kind != EventKind::Release && !is_mock(scope, &it.term));
    let event_terms = events.flat_map(|it| it.guards.iter().chain([&it.term]));
    event_terms.chain(scope.test.assertions().iter().flat_map(|it| it.iter_terms())).collect()
}

/// Returns the entries and keyword arguments of `term` that are members of a stub.
fn list_members<'t>(scope: TestScope, term: &'t Term) -> Vec<&'t Term> {
    let list_functions =
        |record: &'t Term| record.args.iter().filter(move |it| consists_of_functions(scope, &it.args[1]));
    match (&term.kind, &term.args[..]) {
        // Options and properties are often forwarded to a library as a whole, so their data is never a member.
        (TermKind::Record, pairs) if 2 * list_functions(term).count() >= pairs.len() => list_functions(term).collect(),
        (TermKind::Intrinsic(Intrinsic::Instance), [fields, class]) => {
            let mut records = class.args.first().into_iter().chain([fields]);
            let has_function = records.any(|it| it.kind == TermKind::Record && list_functions(it).next().is_some());
            fields.args.iter().filter(|_| has_function && fields.kind == TermKind::Record).collect()
        }
        (TermKind::Intrinsic(Intrinsic::ModuleMock), [_, _, factory]) => {
            let exports = factory.match_operator(Intrinsic::Lambda).and_then(<[Term]>::first);
            exports.filter(|it| it.kind == TermKind::Record).into_iter().flat_map(|it| &it.args).collect()
        }
        (TermKind::Call, [_, arguments @ ..]) if is_mock(scope, term) => arguments.iter().collect(),
        _ => Vec::new(),
    }
}

impl StubIndex {
    pub fn new(scope: TestScope) -> Self {
        let (mut index, mut visited, mut exposed_addresses) = (Self::default(), FxHashSet::default(), Vec::new());
        let mut pending = Vec::from_iter(list_root_terms(scope).into_iter().map(|term| (term, Recipient::Test)));
        while let Some((term, recipient)) = pending.pop() {
            let (term, recipient) =
                find_private_state_owner(term).map_or((term, recipient), |class| (class, Recipient::PrivateState));
            if term.args.is_empty() || !visited.insert((term.address(), recipient)) {
                continue;
            }
            let members = list_members(scope, term).into_iter().map(Term::address);
            match recipient {
                Recipient::Library => exposed_addresses.extend(members),
                Recipient::PrivateState => {}
                _ => index.member_addresses.extend(members),
            }
            let operand_recipient = match (&term.kind, &term.args[..]) {
                (TermKind::Call, [callee, ..]) => {
                    let root = callee.get_root();
                    let is_mocked = is_mock(scope, term) || get_configured_mock(scope, term).is_some();
                    if is_mocked || scope.is_production_code(root) {
                        Recipient::ProductionCode
                    } else {
                        Recipient::Library
                    }
                }
                (TermKind::Intrinsic(Intrinsic::Class), [members, bases @ ..]) => {
                    index.used_class_hashes.extend((recipient != Recipient::PrivateState).then_some(term.hash));
                    let methods = members.args.iter().filter(|it| it.args[1].is_op(Intrinsic::StaticMethod));
                    match recipient {
                        Recipient::ProductionCode => exposed_addresses.extend(methods.map(Term::address)),
                        _ if is_data_factory(scope, term) => {
                            index.factory_method_addresses.extend(methods.map(Term::address))
                        }
                        _ => {}
                    }
                    // A base class from a library calls the methods that the class overrides.
                    if bases.is_empty() { recipient } else { Recipient::Library }
                }
                (TermKind::Intrinsic(Intrinsic::Patch | Intrinsic::Assignment), _) => Recipient::ProductionCode,
                _ => recipient,
            };
            if recipient == Recipient::PrivateState {
                pending.extend(term.args.iter().map(|operand| (operand, recipient)));
                continue;
            }
            let callee_count = usize::from(term.kind == TermKind::Call);
            pending.extend(term.args[..callee_count].iter().map(|callee| (callee, Recipient::Test)));
            pending.extend(term.args[callee_count..].iter().map(|operand| (operand, operand_recipient)));
        }
        for address in exposed_addresses {
            index.factory_method_addresses.remove(&address);
            index.member_addresses.remove(&address);
        }
        index
    }

    /// Returns `true` if `member`, an entry or a keyword argument, belongs to a stub and is used only if code names it.
    pub fn is_named_member(&self, scope: TestScope, member: &Term) -> bool {
        self.member_addresses.contains(&member.address())
            && split_option(member).is_some_and(|(name, _)| {
                name.chars().all(is_word_character) && !scope.get_library_tables().protocol_members.contains(name)
            })
    }

    fn is_unreachable_member(&self, scope: TestScope, member: &Term) -> bool {
        self.is_named_member(scope, member)
            && split_option(member).is_some_and(|(name, _)| !scope.can_reach_member(name))
    }

    /// Returns `true` if `member` is a static method of a data factory that only test code can call. Such calls are
    /// evaluated where they are made.
    pub fn is_factory_helper(&self, scope: TestScope, member: &Term) -> bool {
        self.factory_method_addresses.contains(&member.address())
            && split_option(member).is_some_and(|(name, _)| !scope.get_library_tables().factory_methods.contains(name))
    }

    /// Returns the timestamps of the objects that the test uses other than through an unreachable member of a stub.
    pub fn collect_reachable_objects(&self, scope: TestScope) -> FxHashSet<u32> {
        let (mut pending, mut objects, mut visited) =
            (list_root_terms(scope), FxHashSet::default(), FxHashSet::default());
        // A step that configures a mock does not use it. An assertion on such a call does.
        let mut steps = FxHashSet::from_iter(
            scope.test.events().iter().filter(|it| it.kind == EventKind::Write).map(|it| it.term.address()),
        );
        while let Some(term) = pending.pop() {
            if !term.contains_objects || !visited.insert(term.address()) || self.is_unreachable_member(scope, term) {
                continue;
            }
            objects.extend(term.has_identity.then_some(term.time));
            steps.extend(term.match_operator(Intrinsic::Lambda).into_iter().flatten().skip(1).map(Term::address));
            let is_configuration = steps.contains(&term.address()) && get_configured_mock(scope, term).is_some();
            pending.extend(term.args.iter().skip(usize::from(is_configuration)));
        }
        objects
    }
}

//! Accepts shared values that differ only in infrastructure: addresses, and options for ports, timeouts and logging.

use super::infrastructure::Infrastructure;
use super::temporary_paths::strip_conversions;
use super::variables::is_same_address_variable;
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::scope::environment::get_variable_name;
use crate::claims::matching::indexed_test::scope::stub_index::{is_function, is_mock};
use crate::claims::matching::operands::{replace_operands, split_option};
use crate::finding::{ChangeKind, Side};
use crate::symbols::LibraryTables;
use crate::syntax::Operator;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Intrinsic, NameSet};

/// Options that only control how much a function prints.
static VERBOSITY_OPTIONS: NameSet = NameSet::new("echo verbose quiet silent");
/// The maximum nesting of the records that are searched for options.
const MAX_OPTION_DEPTH: usize = 3;

/// Returns the parts of `url` before and after its port, if its host is `localhost` or `127.0.0.1`.
fn strip_local_port(url: &str) -> Option<(&str, &str)> {
    let host_end = ["localhost:", "127.0.0.1:"]
        .iter()
        .find_map(|host| Some(memchr::memmem::find(url.as_bytes(), host.as_bytes())? + host.len()))?;
    Some((&url[..host_end], url[host_end..].trim_start_matches(|it: char| it.is_ascii_digit())))
}

/// Returns the parts of `url` around its port, which is a literal or the value of a variable that is named like a port.
fn split_local_url<'t>(url: &'t Term, tables: &LibraryTables) -> Option<(&'t str, &'t str)> {
    let Some([prefix, port, suffix @ ..]) = url.match_operator(Intrinsic::Concatenation) else {
        return strip_local_port(url.as_string()?);
    };
    let is_port_variable = |term: &Term| {
        get_variable_name(term, tables).and_then(|it| Infrastructure::from_name(it, tables))
            == Some(Infrastructure::Port)
    };
    let origin = prefix.as_string().filter(|it| strip_local_port(it) == Some((it, "")))?;
    let path = match suffix {
        [] => "",
        [path] => path.as_string()?,
        _ => return None,
    };
    is_port_variable(strip_conversions(port)).then_some((origin, path))
}

/// Returns the default with which `read` reads an environment variable.
fn get_default_value(read: &Term) -> Option<&Term> {
    match read.as_operator() {
        Some(Operator::Or | Operator::Coalesce) => read.args.get(1),
        _ => read.args.get(2),
    }
}

impl Differ<'_> {
    /// Returns `true`, and records a refactoring, if the shared values `a` and `b` differ only in infrastructure.
    pub(super) fn match_infrastructure_values(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let tables = self.get_library_tables();
        let is_same = match get_variable_name(a, tables).zip(get_variable_name(b, tables)) {
            Some((old, new)) if old == new => {
                Infrastructure::from_name(old, tables).is_some_and(|it| self.is_unobserved(it, &a.args))
            }
            // Setup often asserts that an address variable is set, which is not a claim about production code.
            Some((old, new)) if get_variable_name(&self.base_assertion.term, tables).is_some() => {
                return is_same_address_variable(old, new) && get_default_value(a).or(get_default_value(b)).is_none();
            }
            Some((old, new)) => {
                is_same_address_variable(old, new)
                    && kind != ChangeKind::Expected
                    && self.is_unobserved(Infrastructure::Address, &[])
                    && match (get_default_value(a), get_default_value(b)) {
                        (Some(old), Some(new)) => self.try_match(|differ| differ.compare_terms(old, new, kind)),
                        (old, new) => old.or(new).is_none(),
                    }
            }
            None if let Some((old, new)) = split_local_url(a, tables).zip(split_local_url(b, tables)) => {
                kind != ChangeKind::Expected && old == new && self.is_unobserved(Infrastructure::Port, &[])
            }
            None if a.kind != b.kind => false,
            None => {
                let stripped = [(Side::Base, a), (Side::Head, b)].map(|(side, term)| {
                    self.strip_inert_variables(side, term).or_else(|| self.strip_infrastructure_options(side, term))
                });
                let [Some(old), Some(new)] = stripped else { return false };
                (old.hash != a.hash || new.hash != b.hash)
                    && self.try_match(|differ| differ.compare_terms(&old, &new, kind))
            }
        };
        if is_same {
            self.record_refactoring(Some(a), Some(b));
        }
        is_same
    }

    /// Returns `call` without the options that are infrastructure which the assertion does not read.
    fn strip_infrastructure_options(&self, side: Side, call: &Term) -> Option<Term> {
        let (scope, callee) = (self.get_scope(side), call.get_callee()?);
        let is_port = |value: &Term| {
            value.as_int().is_some_and(|port| port == 0 || (1024..=65535).contains(&port))
                || scope.get_library_tables().socket_constructors.matches_term(value.get_root())
        };
        if let (Some("listen"), Some(port)) = (callee.get_last_segment(), call.args.get(1))
            && is_port(port)
            && self.is_unobserved(Infrastructure::Port, std::slice::from_ref(port))
        {
            return Some(replace_operands(call, [&call.args[..1], &call.args[2..]].concat()));
        }
        let is_library = scope.is_library(callee.get_root());
        // An option of production code is infrastructure only in a fixture or a hook. Elsewhere it may be under test.
        let is_in_setup = scope.test.find_event_at(call.time).is_some_and(|it| it.is_setup);
        let is_inert = |name: &str, value: &Term| {
            let infrastructure = Infrastructure::from_name(name, self.get_library_tables())
                .or((is_library && VERBOSITY_OPTIONS.contains(name)).then_some(Infrastructure::Logging));
            let is_applicable = |infrastructure: &Infrastructure| match infrastructure {
                _ if is_library => true,
                _ if !is_in_setup || !scope.is_production_code(callee.get_root()) => false,
                Infrastructure::Port => is_port(value),
                // A function may be a sink that collects the output for the assertion.
                Infrastructure::Logging | Infrastructure::Telemetry => {
                    value.as_literal().is_some() && !call.contains_term(|it| is_function(scope, it))
                }
                _ => false,
            };
            infrastructure.filter(is_applicable).is_some_and(|it| self.is_unobserved(it, std::slice::from_ref(value)))
        };
        let args = call.args[1..].iter().filter_map(|arg| strip_options(arg, &is_inert, 0));
        let stripped = replace_operands(call, std::iter::once(callee.clone()).chain(args));
        // A mock's constructor takes arbitrary attributes, which production code reads.
        (stripped.hash == call.hash || !call.contains_term(|it| is_mock(scope, it))).then_some(stripped)
    }
}

/// Returns the argument `term` without the options that satisfy `is_inert`, or `None` if nothing else remains.
fn strip_options(term: &Term, is_inert: &dyn Fn(&str, &Term) -> bool, depth: usize) -> Option<Term> {
    let operands = match split_option(term) {
        Some((name, value)) if is_inert(name, value) => return None,
        Some((_, value)) if value.kind == TermKind::Record => {
            let key = term.match_operator(Intrinsic::Pair).map(|pair| pair[0].clone());
            Vec::from_iter(key.into_iter().chain([strip_options(value, is_inert, depth)?]))
        }
        None if term.kind == TermKind::Record && !term.args.is_empty() && depth < MAX_OPTION_DEPTH => {
            let pairs = term.args.iter().filter_map(|pair| strip_options(pair, is_inert, depth + 1));
            Some(Vec::from_iter(pairs)).filter(|it| !it.is_empty())?
        }
        _ => return Some(term.clone()),
    };
    let is_unchanged = operands.iter().map(|it| it.hash).eq(term.args.iter().map(|it| it.hash));
    Some(if is_unchanged { term.clone() } else { replace_operands(term, operands) })
}

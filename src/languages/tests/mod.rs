//! Snapshots of the IR and the traces of one test in each language. `INSTA_UPDATE=always cargo test --lib snapshot`
//! rewrites them.
//!
//! Rust and Java lower test code on demand, so their IR snapshots show the definitions of production code.

use std::collections::BTreeSet;

use super::LANGUAGES;
use crate::claims::BackfilledTags;
use crate::interpreter::request::{BodyFilter, CollectionRequest};
use crate::project::Project;
use crate::project::tests::create_project;
use crate::syntax::{Literal, Operator};
use crate::trace::term::{Term, TermKind};
use crate::trace::{Intrinsic, Test};

fn format_terms(terms: &[Term]) -> String {
    terms.iter().map(format_term).collect::<Vec<_>>().join(", ")
}

fn format_term(term: &Term) -> String {
    match (&term.kind, &term.args[..]) {
        (TermKind::Literal(Literal::Int(number)), _) => number.to_string(),
        (TermKind::Literal(Literal::String(text)), _) => format!("{text:?}"),
        (TermKind::Literal(literal), _) => format!("{literal:?}"),
        (TermKind::Ref(name), _) => name.to_string(),
        (TermKind::Member(name), object) => format!("{}.{name}", format_terms(object)),
        (TermKind::Call, [callee, args @ ..]) => format!("{}({})", format_term(callee), format_terms(args)),
        (TermKind::Keyword(name), value) => format!("{name}={}", format_terms(value)),
        (TermKind::List(_), items) => format!("[{}]", format_terms(items)),
        (TermKind::Record, pairs) => format!("{{{}}}", format_terms(pairs)),
        (TermKind::Operator(Operator::Equal), [left, right]) => {
            format!("{} == {}", format_term(left), format_term(right))
        }
        (TermKind::Intrinsic(Intrinsic::Pair), [key, value]) => format!("{}: {}", format_term(key), format_term(value)),
        (TermKind::Intrinsic(Intrinsic::Index), [object, key]) => {
            format!("{}[{}]", format_term(object), format_term(key))
        }
        (kind, operands) => format!("({} {})", kind.get_spelling().unwrap_or("digest"), format_terms(operands)),
    }
}

/// Formats the name and the clauses of `test`, and then its events and assertions in the order of evaluation.
fn format_test(test: &Test) -> String {
    let events = test.trace.events.iter().map(|it| (it.term.time, format!("{:?}", it.kind), &it.term, &it.guards));
    let assertions = test.trace.assertions.iter().map(|it| (it.time, "Assertion".to_owned(), &it.term, &it.guards));
    let mut steps: Vec<_> = events.chain(assertions).collect();
    steps.sort_by_key(|(time, ..)| *time);
    let clauses: BTreeSet<_> = test.tags.iter().map(|tag| &tag.clause).collect();
    steps.into_iter().fold(format!("{} {clauses:?}\n", test.name), |text, (_, kind, term, guards)| {
        let condition = if guards.is_empty() { String::new() } else { format!(" if {}", format_terms(guards)) };
        format!("{text}  {kind:<13} {}{condition}\n", format_term(term))
    })
}

/// Asserts the snapshots of `language`: the traces of the tests in the first of `files`, and the result of `format_ir`.
fn assert_snapshots(language: &str, files: &[(&str, &str)], format_ir: fn(&Project) -> Option<String>) {
    let (path, (mut project, _directory)) = (files[0].0, create_project(files));
    project.tag_options.syntax_table = LANGUAGES.token_syntax;
    project.tag_options.clauses.insert("billing/4.2".into());
    let tests = LANGUAGES.iter().find(|it| it.is_source_file(path)).unwrap().collect_tests(&CollectionRequest {
        project: &project,
        backfilled_tags: &BackfilledTags::default(),
        path,
        selected_names: None,
        searches_golden_files: false,
        body_filter: BodyFilter::All,
        uses_symbolic_rows: false.into(),
        awaits_callbacks: false,
    });
    assert!(!tests.is_empty());
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(format!("{language}_ir"), format_ir(&project).unwrap());
        insta::assert_snapshot!(format!("{language}_trace"), tests.iter().map(format_test).collect::<String>());
    });
}

#[test]
fn python_snapshots() {
    let test = r#"
import pytest
from billing import Plan, refund

@pytest.fixture
def plan(monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    return Plan(price=30)

@pytest.mark.spec("billing/4.2")
@pytest.mark.parametrize("days, expected", [(10, 20), (30, 0)])
def test_refund(plan, days, expected):
    plan.cancel(days)
    if plan.is_monthly:
        assert refund(plan) == expected
"#;
    assert_snapshots("python", &[("tests/test_refund.py", test), ("billing.py", "")], |it| {
        Some(it.load_module("tests/test_refund.py")?.format_ir())
    });
}

#[test]
fn javascript_snapshots() {
    let test = r#"
import { beforeEach, expect, test, vi } from "vitest";
import { Plan, refund } from "../src/billing";

let plan: Plan;
beforeEach(() => {
  vi.stubEnv("REGION", "eu");
  plan = new Plan({ price: 30 });
});

test.each([[10, 20], [30, 0]])("refund [spec:billing/4.2]", async (days, expected) => {
  plan.cancel(days);
  if (plan.isMonthly) expect(await refund(plan)).toBe(expected);
});
"#;
    assert_snapshots("javascript", &[("tests/refund.test.ts", test), ("src/billing.ts", "")], |it| {
        Some(it.load_module("tests/refund.test.ts")?.format_ir())
    });
}

#[test]
fn rust_snapshots() {
    let test = r#"
use billing::{Plan, refund};

// spec:billing/4.2
#[test]
fn refund_is_prorated() {
    for (days, expected) in [(10, 20), (30, 0)] {
        let mut plan = Plan::new(30);
        plan.cancel(days);
        assert_eq!(refund(&plan), expected);
    }
}
"#;
    let library = r#"
pub struct Plan { price: u32 }
impl Plan {
    pub fn new(price: u32) -> Self { Self { price } }
    pub fn cancel(&mut self, days: u32) { self.price -= days; }
}
pub fn refund(plan: &Plan) -> u32 { plan.price }
"#;
    let manifest = "[package]\nname = 'billing'";
    assert_snapshots("rust", &[("tests/refund.rs", test), ("Cargo.toml", manifest), ("src/lib.rs", library)], |it| {
        Some(it.load_module("src/lib.rs")?.format_definitions())
    });
}

#[test]
fn go_snapshots() {
    let test = r#"
package billing

import "testing"

// spec:billing/4.2
func TestRefund(t *testing.T) {
    for _, row := range []struct{ days, want int }{{10, 20}, {30, 0}} {
        plan := NewPlan(30)
        plan.Cancel(row.days)
        if got := Refund(plan); got != row.want {
            t.Errorf("got %d", got)
        }
    }
}
"#;
    assert_snapshots("go", &[("refund_test.go", test), ("go.mod", "module example.com/billing")], |it| {
        Some(it.load_module("refund_test.go")?.format_ir())
    });
}

#[test]
fn java_snapshots() {
    let test = r#"
package billing;

import static org.junit.jupiter.api.Assertions.assertEquals;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RefundTest {
    // spec:billing/4.2
    @ParameterizedTest
    @CsvSource({"10, 20", "30, 0"})
    void refundIsProrated(int days, int expected) {
        Plan plan = new Plan(30);
        plan.cancel(days);
        assertEquals(expected, plan.refund());
    }
}
"#;
    let plan = r#"
package billing;

class Plan {
    private int price;
    Plan(int price) { this.price = price; }
    void cancel(int days) { price -= days; }
    int refund() { return price; }
}
"#;
    const PLAN_PATH: &str = "src/main/java/billing/Plan.java";
    assert_snapshots("java", &[("src/test/java/billing/RefundTest.java", test), (PLAN_PATH, plan)], |it| {
        Some(it.load_module(PLAN_PATH)?.format_definitions())
    });
}

#[test]
fn equivalence_tables_are_valid() {
    for language in LANGUAGES.iter() {
        let table = &language.create_dialect().get_semantics().library_names.equivalences;
        assert_eq!(table.list_invalid_lines(), [""; 0], "{}", language.get_name());
    }
}

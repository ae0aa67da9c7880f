mod stub_language;

use super::*;
use crate::project::tests::create_project;

type Files<'a> = &'a [(&'a str, &'a str)];

fn with_symbol_diff(base: Files, head: Files, run_assertions: impl FnOnce(&SymbolDiff)) {
    let ((base, _base_directory), (head, _head_directory)) = (create_project(base), create_project(head));
    run_assertions(&SymbolDiff::new(
        &base,
        &head,
        &Diff::new(base.tree.clone(), head.tree.clone()).unwrap(),
        crate::claims::list_symbol_rules(crate::languages::LANGUAGES),
    ));
}

/// Calls `run_assertions` with the diff of one file at `path`, whose contents change from `base` to `head`.
fn with_edited_file(path: &str, base: &str, head: &str, run_assertions: impl FnOnce(&SymbolDiff)) {
    with_symbol_diff(&[(path, base)], &[(path, head)], run_assertions);
}

fn create_symbol(name: &str) -> Symbol {
    Symbol {
        name: name.into(),
        importer_path: if name.contains('#') { "tests/a.test.ts" } else { "tests/test_a.py" }.into(),
    }
}

impl SymbolDiff<'_> {
    fn matches_names(&self, before: &str, after: &str) -> bool {
        self.is_same_symbol(&create_symbol(before), &create_symbol(after))
    }

    fn format_head_signature(&self, name: &str) -> String {
        format_signature(self.get_signature(Side::Head, &create_symbol(name)))
    }
}

fn format_signature(signature: Option<Signature>) -> String {
    let Some(signature) = signature else { return "unknown".to_owned() };
    let params = signature.params.iter().map(|param| {
        let fields = if param.fields.is_empty() { String::new() } else { format!("{{{}}}", param.fields.join(" ")) };
        format!("{}{fields}", param.name)
    });
    params.collect::<Vec<_>>().join(" ")
}

const REFUND: &str = "def refund(price, days):\n    return price * (30 - days) // 30\n";
const FEE: &str = "def fee(plan):\n    return FEES.get(plan.name, 0)\n";

#[test]
fn python_names_resolve_through_packages() {
    let files: Files = &[
        ("src/shop/__init__.py", "from . import plans\nfrom .refund import *\nfrom .refund import refund as back"),
        ("src/shop/refund.py", &format!("from decimal import Decimal\nimport shop.plans\n{REFUND}{FEE}")),
        ("src/shop/plans.py", "from shop import *\nclass Base:\n    A = 1\nclass Plan(Base):\n    B = 2\nP = Plan"),
    ];
    with_symbol_diff(files, files, |symbol_diff| {
        assert!(symbol_diff.matches_names("shop.refund.refund", "shop.back"));
        assert!(symbol_diff.matches_names("shop.fee", "shop.refund.fee"));
        assert!(symbol_diff.matches_names("shop.plans.P.A", "shop.plans.Base.A"));
        assert!(symbol_diff.matches_names("shop.refund.Decimal", "decimal.Decimal"));
        assert!(symbol_diff.matches_names("decimal.Decimal", "shop.Decimal"));
        assert!(!symbol_diff.matches_names("shop.back", "shop.fee"));
        assert!(!symbol_diff.matches_names("shop.plans.Plan.A", "shop.plans.Plan.B"));
        assert!(!symbol_diff.matches_names("shop.missing", "shop.absent"));
        assert!(!symbol_diff.matches_names("math.floor", "math.ceil"));
    });
}

#[test]
fn javascript_names_resolve_through_index_files_and_commonjs() {
    let files: Files = &[
        (
            "src/index.ts",
            "export * from './a'; export { default as b } from './b'; export * as c from './c'; export * from '.'",
        ),
        ("src/a.ts", "export const a = () => 1; export { z } from 'zod'"),
        ("src/e.js", "exports.e = () => 1"),
        ("src/b.ts", "export default function b() {}"),
        ("src/c.js", "const { a } = require('./a'); function c() {}; module.exports = { c, d: a }"),
    ];
    with_symbol_diff(files, files, |symbol_diff| {
        assert!(symbol_diff.matches_names("src/a.ts#a", "src/index.ts#a"));
        assert!(symbol_diff.matches_names("src/b.ts#default", "src/index.ts#b"));
        assert!(symbol_diff.matches_names("src/c.js#default.c", "src/index.ts#c.c"));
        assert!(symbol_diff.matches_names("src/c.js#d", "src/a.ts#a"));
        assert!(symbol_diff.matches_names("src/e.js#default.e", "src/e.js#e"));
        assert!(symbol_diff.matches_names("zod#z.string", "src/index.ts#z.string"));
        assert!(!symbol_diff.matches_names("src/index.ts#a", "src/index.ts#b"));
    });
}

#[test]
fn rename_requires_old_name_removed_and_new_name_added() {
    let renamed = REFUND.replace("refund", "prorate");
    let assert_rename = |base: &str, head: &str, expected| {
        with_edited_file("shop.py", base, head, |it| {
            assert_eq!(it.matches_names("shop.refund", "shop.prorate"), expected, "{head}")
        });
    };
    assert_rename(REFUND, &renamed, true);
    assert_rename(&[REFUND, FEE].concat(), &[FEE, &renamed].concat(), true);
    assert_rename(REFUND, &format!("{renamed}refund = prorate"), true);
    assert_rename(
        REFUND,
        &format!("{renamed}def refund(*a, **k):\n    warnings.warn('old')\n    return prorate(*a, **k)"),
        true,
    );
    assert_rename(REFUND, &format!("{renamed}def refund(price, days):\n    return prorate(price, 7)"), false);
    assert_rename(REFUND, &[REFUND, &renamed].concat(), false);
    assert_rename(&[REFUND, &renamed].concat(), &renamed, false);
    assert_rename(REFUND, &FEE.replace("fee", "prorate"), false);
    assert_rename(REFUND, &[FEE.replace("fee", "prorate"), REFUND.replace("refund", "other")].concat(), false);
}

#[test]
fn moved_definition_matches_and_so_does_copy_of_unedited_module() {
    let renamed = REFUND.replace("refund", "prorate");
    with_symbol_diff(&[("a/b.py", REFUND)], &[("c/d.py", REFUND), ("c/e.py", &renamed)], |symbol_diff| {
        assert!(symbol_diff.matches_names("a.b.refund", "c.d.refund"));
        assert!(symbol_diff.matches_names("a.b", "c.d"));
        assert!(symbol_diff.matches_names("a.b.refund.cache", "c.d.refund.cache"));
        assert!(!symbol_diff.matches_names("a.b.refund", "c.e.prorate"));
    });
    with_symbol_diff(&[("a.py", REFUND)], &[("b.py", &renamed)], |it| {
        assert!(it.matches_names("a.refund", "b.prorate"))
    });
    with_symbol_diff(&[("a.py", REFUND)], &[("a.py", REFUND), ("b.py", REFUND)], |it| {
        assert!(it.matches_names("a.refund", "b.refund"))
    });
    let edited = REFUND.replace("30", "31");
    with_symbol_diff(&[("a.py", REFUND)], &[("a.py", &edited), ("b.py", REFUND)], |it| {
        assert!(!it.matches_names("a.refund", "b.refund"))
    });
    let javascript = "export default (price) => price / 30";
    with_symbol_diff(&[("a.js", javascript)], &[("lib/a.ts", javascript)], |it| {
        assert!(it.matches_names("a.js#default", "lib/a.ts#default"))
    });
}

#[test]
fn old_definition_does_not_match_after_public_name_is_rebound() {
    let create_files = |version| [("s/__init__.py", version), ("s/v1.py", REFUND), ("s/v2.py", REFUND)];
    with_symbol_diff(&create_files("from .v1 import refund"), &create_files("from .v2 import refund"), |symbol_diff| {
        assert!(!symbol_diff.matches_names("s.refund", "s.v1.refund"));
    });
}

#[test]
fn renamed_members_and_constants_require_equal_values() {
    let base = "MAX = 3\nMIN = 1\nclass State(Enum):\n    KEPT = auto()\n    WIPED = auto()\n    LOST = auto()";
    let head = "LIMIT = 3\nLEAST = 2\nclass Stage(Enum):\n    HELD = auto()\n    ERASED = auto()\n    LOST = auto()";
    with_edited_file("a.py", base, head, |symbol_diff| {
        assert!(symbol_diff.matches_names("a.MAX", "a.LIMIT"));
        assert!(!symbol_diff.matches_names("a.MIN", "a.LEAST"));
        assert!(symbol_diff.matches_names("a.State.WIPED", "a.Stage.ERASED"));
        assert!(symbol_diff.matches_names("a.State.LOST.value", "a.Stage.LOST.value"));
        assert!(!symbol_diff.matches_names("a.State.WIPED", "a.Stage.HELD"));
        assert!(!symbol_diff.matches_names("a.State.WIPED", "a.Stage.LOST"));
    });
    with_edited_file(
        "a.ts",
        "export enum S { A = 'a', B = 'b' }",
        "export enum S { C = 'a', D = 'd' }",
        |symbol_diff| {
            assert!(symbol_diff.matches_names("a.ts#S.A", "a.ts#S.C"));
            assert!(!symbol_diff.matches_names("a.ts#S.B", "a.ts#S.D"));
        },
    );
}

#[test]
fn fields_keys_methods_and_parameters_are_renamed() {
    for (path, base) in [
        ("a.py", "@dataclass\nclass R:\n    id: str\n    old: int"),
        ("a.py", "class R:\n    def __init__(self, cents):\n        self.old = cents"),
        ("a.py", "class R:\n    def old(self):\n        return self.cents"),
        ("a.py", "def f(price, old):\n    return price * old"),
        ("a.py", "def f(price):\n    return {'old': price * 2, 'id': 1}"),
        ("a.py", "def f(**kwargs):\n    return kwargs.get('old')"),
        ("a.ts", "export interface R { id: string; old?: number }"),
        ("a.ts", "export type R = Base & { inner: { old: number } }"),
        ("a.ts", "export const R = z.object({ old: z.number() })"),
        ("a.js", "export const f = ({ id, old }) => id + old"),
        ("a.js", "export function f(options) { return options.old }"),
        ("a.js", "export function f(price) { const old = price * 2; return { old } }"),
    ] {
        with_edited_file(path, base, &base.replace("old", "fresh"), |symbol_diff| {
            assert!(symbol_diff.is_member_renamed("old", "fresh"), "{base}");
            assert!(
                !symbol_diff.is_member_renamed("fresh", "old") && !symbol_diff.is_member_renamed("id", "fresh"),
                "{base}"
            );
        });
    }
}

#[test]
fn reading_another_field_is_not_a_rename() {
    for (path, base, head) in [
        ("a.py", "def pay(bill):\n    return bill.net", "def pay(bill):\n    return bill.gross"),
        ("a.js", "function f(b) { const { net } = b }", "function f(b) { const { gross } = b }"),
        ("a.ts", "const f = ({ net }: Bill) => net", "const f = ({ gross }: Bill) => gross"),
        ("a.ts", "interface B { net: number }", "interface B { net: number; gross: number }"),
        (
            "a.py",
            "def f(net): pass\nclass B:\n net: int\n gross: int",
            "def f(gross): pass\nclass B:\n net: int\n gross: int",
        ),
    ] {
        with_edited_file(path, base, head, |symbol_diff| {
            assert!(!symbol_diff.is_member_renamed("net", "gross"), "{head}")
        });
    }
}

#[test]
fn signatures_come_from_functions_constructors_and_fields() {
    let python = "def f(a, /, b=1, *rest, c: 'Optional[Data]', **more): pass
@dataclass
class Base:
    KIND: ClassVar[str] = 'a'
    id: int
class Data(Base):
    tags: list = field(default_factory=list)
    size: int = Field(..., gt=0)
    tier = attr.ib(default='a')
class Plain:
    def __init__(self, cents): pass
    @staticmethod
    def parse(text): pass
    @classmethod
    def of(cls, cents): pass
class Child(Plain): pass
class Error(Exception): pass";
    let javascript = "import type { Options } from './types';
        export function f({ b, a = 1 }: Options, c?: number, d: { e: string } = {}) {}
        export const g = (options: Readonly<Options>) => {};
        export function h(input) { const { x } = input; return x + input.y }
        export default class { constructor(private id: string) {} static of(id) {} }";
    let types = "interface Base { a?: number }\nexport interface Options extends Base { b: string }";
    let files: Files = &[("a.py", python), ("a.ts", javascript), ("types.ts", types)];
    with_symbol_diff(files, files, |symbol_diff| {
        assert_eq!(symbol_diff.format_head_signature("a.f"), "a b c{id tags size tier}");
        assert_eq!(symbol_diff.format_head_signature("a.Data"), "id tags size tier");
        assert_eq!(symbol_diff.format_head_signature("a.Child"), "cents");
        assert_eq!(symbol_diff.format_head_signature("a.Plain.parse"), "text");
        assert_eq!(symbol_diff.format_head_signature("a.Child.of"), "cents");
        assert_eq!(symbol_diff.format_head_signature("a.Error"), "unknown");
        assert_eq!(symbol_diff.format_head_signature("a.ts#f"), "{a b} c d{e}");
        assert_eq!(symbol_diff.format_head_signature("a.ts#g"), "options{a b}");
        assert_eq!(symbol_diff.format_head_signature("a.ts#h"), "input{x y}");
        assert_eq!(symbol_diff.format_head_signature("a.ts#default"), "id");
        assert_eq!(symbol_diff.format_head_signature("a.ts#default.of"), "id");
        assert_eq!(format_signature(symbol_diff.get_method_signature(Side::Base, "parse")), "text");
    });
}

#[test]
fn method_lookup_by_name_prefers_edited_method() {
    let format_classes =
        |params| format!("class A:\n def run(self, {params}): pass\nclass B:\n def run(self, x): pass");
    with_edited_file("a.py", &format_classes("a"), &format_classes("a, b"), |symbol_diff| {
        assert_eq!(format_signature(symbol_diff.get_method_signature(Side::Base, "run")), "a");
        assert_eq!(format_signature(symbol_diff.get_method_signature(Side::Head, "run")), "a b");
    });
    with_edited_file("a.py", &format_classes("a"), &format_classes("a"), |it| {
        assert!(it.get_method_signature(Side::Head, "run").is_none())
    });
}

#[test]
fn conversion_between_function_and_method_is_detected() {
    let function = "class Plan: pass\ndef refund(plan, days):\n    return plan.cents * (30 - days) // 30";
    let method = "class Plan:\n    def back(self, days):\n        return self.cents * (30 - days) // 30\n";
    with_edited_file("a.py", function, method, |symbol_diff| {
        assert!(symbol_diff.became_method(&create_symbol("a.refund"), "back"))
    });
    with_edited_file("a.py", method, function, |symbol_diff| {
        assert!(symbol_diff.became_function("back", &create_symbol("a.refund")))
    });
    let wrapper = format!("{method}def refund(plan, days):\n    return plan.back(days)");
    with_edited_file("a.py", function, &wrapper, |symbol_diff| {
        assert!(symbol_diff.became_method(&create_symbol("a.refund"), "back"))
    });
    let both = [method, REFUND].concat();
    with_edited_file("a.py", function, &both, |symbol_diff| {
        assert!(!symbol_diff.became_method(&create_symbol("a.refund"), "back"))
    });
    with_edited_file("a.py", &both, method, |symbol_diff| {
        assert!(!symbol_diff.became_method(&create_symbol("a.refund"), "back"))
    });
}

#[test]
fn a_field_is_newly_required_if_it_is_new_and_has_no_default() {
    for (path, template, required, optional) in [
        ("a.py", "class S:\n    id: int\n    $", "tier: str", "tier: str = 'a'"),
        ("a.py", "class S(TypedDict):\n    id: int\n    $", "tier: str", "tier: NotRequired[str]"),
        (
            "a.py",
            "class S(Model):\n    id = 1\n    $",
            "tier = models.CharField()",
            "tier = models.CharField(null=True)",
        ),
        ("a.py", "class S:\n    def __init__(self, $): pass", "tier", "tier=None"),
        ("a.ts", "export interface S { id: number; $ }", "tier: string", "tier?: string"),
        ("a.ts", "export type S = { id: number; $ }", "tier: string", "tier?: string"),
        ("a.ts", "export const S = z.object({ id: z.number(), $ })", "tier: z.string()", "tier: z.string().optional()"),
        ("a.js", "export function f({ id, $ }) {}", "tier", "tier = 1"),
    ] {
        let [without, required, optional] = ["", required, optional].map(|field| template.replace('$', field));
        with_edited_file(path, &without, &required, |symbol_diff| {
            assert!(symbol_diff.is_newly_required("tier"), "{required}")
        });
        with_symbol_diff(&[(path, &without)], &[(&format!("lib/{path}"), &required)], |it| {
            assert!(it.is_newly_required("tier"))
        });
        for (base, head) in [(&without, &optional), (&optional, &required), (&String::new(), &required)] {
            with_edited_file(path, base, head, |symbol_diff| {
                assert!(!symbol_diff.is_newly_required("tier"), "{base} -> {head}")
            });
        }
    }
}

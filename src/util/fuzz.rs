//! Mutation fuzzing for the parsers. The seeds are fixed, so failures are reproducible.
//!
//! `FUZZ_FACTOR=100 cargo test --lib` runs a hundred times as many iterations.

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::yaml;
use crate::commands::code_owners::CodeOwners;
use crate::policy::{Policy, Source, WaiverRules};
use crate::spec::Document;

/// Edge-case fragments that apply to every parser.
const FUZZ_FRAGMENTS: &[&str] = &[
    "\n", "\r", "\t", " ", "    ", "\\", "\"", "'", "#", "*", "é", "語", "\u{301}", "\u{A0}", "\u{2028}", "\u{FEFF}",
    "\0",
];

pub fn generate_seeds(iteration_count: u64) -> Range<u64> {
    0..iteration_count * std::env::var("FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}

/// Calls `parse_input` on concatenated `samples` with random deletions, duplications and inserted `fragments`.
/// If it panics, the failure message includes the seed and the input.
pub fn for_each_mutation(
    iteration_count: u64,
    samples: &[&str],
    fragments: &[&str],
    parse_input: impl Fn(&str) + RefUnwindSafe,
) {
    for seed in generate_seeds(iteration_count) {
        let mut random = Rng::with_seed(seed);
        let lines: Vec<_> = (0..random.usize(1..4)).map(|_| random.choice(samples).copied().unwrap()).collect();
        let mut text = lines.join("\n");
        for _ in 0..random.usize(1..5) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            let replacement = match random.u8(..5) {
                0 => "",
                1 => &text[text.floor_char_boundary(random.usize(..=start))..end],
                2 => random.choice(FUZZ_FRAGMENTS).unwrap(),
                _ => random.choice(fragments).unwrap(),
            };
            text = [&text[..start], replacement, &text[end..]].concat();
        }
        assert!(catch_unwind(|| parse_input(&text)).is_ok(), "seed {seed}: {text:?}");
    }
}

#[test]
fn mutated_spec_parses() {
    let samples = [
        "<!-- spec:a/1 -->\n## 1.1 Fees\nA <b>fee</b> is *5%* of [it](x). <!-- why -->\n\n### Annual\nNone.",
        "<!-- spec:a/2 -->\nTitle\n===\n| a | b |\n|---|---|\n| 1 | |\n\n<div>\n<amount>\n</div>\n",
        "> - ~~~spec-waiver\n>   clause: a/1\n>   pr: \"#1\"\n>   expires: 2026-01-01\n>   ~~~",
        "```spec-example\ncall: a.b\n```\n\n    <!-- spec:a/3 -->\n\n- [x]: y\n\n1. `a` &amp;",
        "<!-- specgate-sync\nfrom: a/b\nremoved: a/4\nseal: 0\n-->",
    ];
    let fragments =
        ["<!-- spec:a/1 -->", "<!--", "-->", "\n\n", "# ", "> ", "- ", "<", ">", "|", "~~~", "`", "[", "]", ":"];
    for_each_mutation(3000, &samples, &fragments, |text| {
        let document = Document::parse("a.md", text);
        for clause in &document.clauses {
            assert!((clause.location.line..=text.split('\n').count() as u32).contains(&clause.last_line));
        }
        for waiver in &document.waivers {
            waiver.find_error(&WaiverRules::default(), Default::default());
        }
    });
}

#[test]
fn mutated_yaml_parses_or_reports_an_offset() {
    let samples = [
        "call: a.b # c\nargs: { paid: !decimal 19.90, on: [2026-03-11, ~] }",
        "a: &x\n  - 'it''s'\n  - ? k\n    : \"\\u00e9\"\nb: *x",
        "why: >-\n  one\n\n  two\nhow: |2\n   three",
        "%YAML 1.2\n---\n!!str a\n...",
    ];
    let fragments = [": ", "- ", "? ", "[", "]", "{", "}", ",", "&x ", "*x", "!", "|", ">", "---", "%", "@"];
    for_each_mutation(3000, &samples, &fragments, |text| match yaml::parse(text) {
        Ok(node) => assert!(text.get(node.range).is_some()),
        Err(error) => assert!(text.is_char_boundary(error.offset)),
    });
}

#[test]
fn mutated_policy_parses_or_reports_a_location() {
    let samples = [
        "mode \"warn\" // why\ntests \"qa/**\" #\"{a,b}/[c]\"#",
        "area \"a\" {\n  from \"x/y\"; spec \"a.md\"\n  /-waivers \"w.md\"\n}",
        "waivers { max-days 45; require r#\"a\"#; } /* b /* c */ */",
        "consumer web { tests web; clauses \"a/1\"; }",
        "examples { now \"2026-01-15T00:00:00Z\"; timeout 1.5; python { setup \"\"\"\n  a\n  \"\"\"; }; }",
    ];
    let fragments =
        ["{", "}", ";", "\"\"\"", "#\"", "r", "/-", "/*", "*/", "//", "(", ")", "=", "-", "e999", "#nan", "../"];
    for_each_mutation(1000, &samples, &fragments, |text| {
        if let Err(error) = Policy::parse(&Source { name: "specgate.kdl".into(), text: text.into() }) {
            assert!(format!("{:?}", miette::Report::new(error)).contains("specgate.kdl"));
        }
    });
}

#[test]
fn mutated_codeowners_returns_only_valid_owners() {
    let samples =
        ["* @all # rest", "/specs/ @a/b c@example.com", "**/é?/*.md\t@a", r"my\ specs/\[id\]/** @a", "specs/*"];
    for_each_mutation(3000, &samples, &["/", "**", "?", "[", "!", "@", ","], |text| {
        let file = CodeOwners::parse(text);
        for path in ["", "specs/a.md", "x/é1/a.md", "my specs/[id]/a", text] {
            assert!(file.find_owners(path).iter().all(|owner| owner.contains('@') && text.contains(owner)));
        }
    });
}

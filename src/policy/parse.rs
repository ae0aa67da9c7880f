//! Parses the nodes of `specgate.kdl`.

use std::collections::BTreeMap;

use clap::ValueEnum;

use super::node::{Document, Node};
use super::{
    Area, Consumer, Error, Examples, Mode, Origin, Pattern, Policy, Source, SpecFormat, Templates, WaiverRules,
};

/// Ten years, which keeps date arithmetic in range.
const MAX_WAIVER_DAYS: u32 = 3650;

pub(super) fn parse_policy(source: &Source) -> Result<Policy, Error> {
    let document = Document::parse(source)?;
    let root = document.parse_root_block(&[
        "mode",
        "base",
        "hook",
        "area",
        "format",
        "tests",
        "snapshots",
        "waivers",
        "consumer",
        "examples",
        "regression",
        "templates",
    ])?;
    let mut areas = BTreeMap::new();
    for node in root.find_all("area") {
        let (name, area) = parse_area(node)?;
        if areas.insert(name.clone(), area).is_some() {
            return Err(
                node.create_error(format!("the area `{name}` is given twice"), "list all its specs in one block")
            );
        }
    }
    Ok(Policy {
        mode: root.parse_optional("mode", parse_mode)?.unwrap_or_default(),
        base_branch: root.parse_optional("base", Node::parse_string)?,
        hook_runs_examples: root.parse_optional("hook", parse_hook_examples)?.unwrap_or_default(),
        areas,
        formats: (root.find_all("format"))
            .map(|node| Ok((SpecFormat::parse(node)?, node.get_location())))
            .collect::<Result<_, Error>>()?,
        tests: root.parse_patterns("tests")?,
        snapshots: root.parse_patterns("snapshots")?,
        waivers: root.parse_optional("waivers", parse_waiver_rules)?.unwrap_or_default(),
        consumers: root.find_all("consumer").map(parse_consumer).collect::<Result<_, _>>()?,
        examples: root.parse_optional("examples", Examples::parse)?.unwrap_or_default(),
        regression: root.parse_optional("regression", super::Regression::parse)?,
        templates: root.parse_optional("templates", parse_templates)?.unwrap_or_default(),
        uses_index: false,
    })
}

fn parse_mode(node: Node) -> Result<Mode, Error> {
    node.parse_value("\"block\" or \"warn\"", |value| Mode::from_str(value.as_string()?, true).ok())
}

fn parse_hook_examples(node: Node) -> Result<bool, Error> {
    let parse_boolean = |node: Node| node.parse_value("#true or #false", kdl::KdlValue::as_bool);
    Ok(node.parse_block(&["examples"])?.parse_optional("examples", parse_boolean)?.unwrap_or_default())
}

fn parse_area(node: Node) -> Result<(String, Area), Error> {
    let (name, block) = node.parse_named_block(&["spec", "mode", "from", "waivers"])?;
    let specs = block.parse_values("spec", Pattern::parse_anchored)?;
    if specs.is_empty() {
        return Err(node
            .create_error(format!("the area `{name}` names no spec"), "add `spec \"path/to/spec.md\"` to its block"));
    }
    let waivers = block.parse_optional("waivers", |node| {
        node.parse_value("a file's path", |it| Pattern::parse_anchored(it.as_string()?).ok())
    })?;
    let origin = block.parse_optional("from", |from| parse_origin(from, &specs, waivers))?;
    if let (None, Some(node)) = (&origin, block.find_all("waivers").next()) {
        return Err(node.create_error("only an area with `from` has a file for waivers", "put them in the spec itself"));
    }
    Ok((name, Area { specs, mode: block.parse_optional("mode", parse_mode)?, origin, location: node.get_location() }))
}

fn parse_origin(node: Node, specs: &[Pattern], waivers: Option<Pattern>) -> Result<Origin, Error> {
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "/-_.:@".contains(c));
    let repository =
        node.parse_value("a name such as \"acme/billing\"", |it| it.as_string().filter(is_name).map(String::from))?;
    let vendored_path = match specs {
        [only] if !only.is_glob() => only.as_str().to_owned(),
        _ => return Err(node.create_error("an area with `from` has one spec: the copy", "give `spec` one file's path")),
    };
    let default_waivers =
        || Pattern::parse_anchored(&format!("{}.waivers.md", vendored_path.trim_end_matches(".md"))).ok();
    let waivers =
        waivers.or_else(default_waivers).filter(|waivers| !waivers.is_glob() && waivers.as_str() != vendored_path);
    let missing_file_error =
        || node.create_error("this area's waivers need a file of their own", "give `waivers` another file's path");
    Ok(Origin { repository, waivers: waivers.ok_or_else(missing_file_error)?, vendored_path })
}

fn parse_waiver_rules(node: Node) -> Result<WaiverRules, Error> {
    let block = node.parse_block(&["max-days", "require"])?;
    let days = |node: Node| {
        node.parse_value(&format!("a whole number of days, at most {MAX_WAIVER_DAYS}"), |value| {
            u32::try_from(value.as_integer()?).ok().filter(|days| *days <= MAX_WAIVER_DAYS)
        })
    };
    let mut rules = WaiverRules::default();
    rules.max_days = block.parse_optional("max-days", days)?.unwrap_or(rules.max_days);
    for field in block.collect_strings("require")?.iter().map(|field| field.to_lowercase()) {
        if !rules.required.contains(&field) {
            rules.required.push(field);
        }
    }
    Ok(rules)
}

fn parse_templates(node: Node) -> Result<Templates, Error> {
    let block = node.parse_block(&["text", "agent", "markdown", "instructions"])?;
    let parse_path = |format| block.parse_optional(format, Node::parse_string);
    Ok(Templates {
        text: parse_path("text")?,
        agent: parse_path("agent")?,
        markdown: parse_path("markdown")?,
        instructions: parse_path("instructions")?,
    })
}

fn parse_consumer(node: Node) -> Result<Consumer, Error> {
    let (name, block) = node.parse_named_block(&["tests", "clauses"])?;
    let (tests, clauses) = (block.parse_patterns("tests")?, block.collect_strings("clauses")?);
    if tests.is_empty() || clauses.is_empty() {
        let help = "give it both `tests \"path/**\"` and `clauses \"area/1.1\"`";
        return Err(node.create_error(format!("the consumer `{name}` maps nothing"), help));
    }
    Ok(Consumer { name, tests, clauses, location: node.get_location() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Policy, Error> {
        parse_policy(&Source { name: "specgate.kdl".into(), text: text.into() })
    }

    #[test]
    fn an_error_reports_its_span_and_help() {
        for (text, expected_span_text, expected_help) in [
            ("snapshoots \"a\"", "snapshoots", "did you mean `snapshots`?"),
            ("area \"a\" { specs \"a.md\"; }", "specs", "did you mean `spec`?"),
            ("area \"a\"", "area", "add `spec"),
            ("mode \"strict\"", "\"strict\"", "\"block\" or \"warn\""),
            ("mode \"warn\"\nmode \"block\"", "mode", "keep one"),
            ("mode \"warn\" \"block\"", "\"block\"", "remove this"),
            ("waivers max-days=3", "max-days=3", "waivers { ... }"),
            ("waivers { max-days -1; }", "-1", "whole number"),
            ("area \"a\" { from \"x/y\"; spec \"a/*.md\"; }", "from", "one file's path"),
            ("area \"a\" { spec \"a.md\"; waivers \"w.md\"; }", "waivers", "the spec itself"),
            ("format \"kyro\"", "format", "`spec-kit`, `kiro`"),
            ("format \"kiro\" path=\"a\"", "path=\"a\"", "root="),
            ("format \"kiro\" root=\"../a\"", "root=\"../a\"", "correct this"),
            ("tests 4", "4", "in quotes"),
            ("tests \"../qa\"", "\"../qa\"", "correct this"),
            ("consumer \"web\" { tests \"web/**\"; }", "consumer", "both"),
            ("examples { timeout 0; }", "0", "seconds"),
            ("examples { now \"soon\"; }", "\"soon\"", "2026-01-15T00:00:00Z"),
            (&"a {".repeat(10_000), "{", "close each block"),
            (&"a \"}\" /* } */ #\"\\\"# r\"\\\" {".repeat(1000), "{", "close each block"),
            (&"}".repeat(100_000), "}", "open the block"),
            (&"/*".repeat(50_000), "/", "close it"),
            (&r#""/*\{{" "#.repeat(10_000), "\"", "for a backslash"),
            (&"a #\"\"\"\n".repeat(9000), "#", "end each"),
            (&("a #\"\"\"\n".repeat(9000) + "b\"\"\"#"), "#", "end each"),
            (&"a ##\"".repeat(9000), "#", "end each"),
            (&"a \\\"\"\"\n".repeat(9000), "\"", "end each"),
            (&"a/* ) ".repeat(2000), "/", "close it"),
            (&"//\u{2028}/-a {".repeat(100), "{", "close each block"),
            (&"/- ".repeat(40_000), "/", "keep one"),
        ] {
            let Err(Error::Invalid { span, help, .. }) = parse(text) else { panic!("accepted {text}") };
            assert_eq!(text[span.offset()..][..span.len()].trim(), expected_span_text);
            assert!(help.contains(expected_help), "{help}");
        }
    }

    #[test]
    fn braces_in_strings_and_comments_are_text() {
        parse("// }\n/* /* } */ } */ tests \"\\\"[}]\" #\"[}]\"#\n/-area \"a\" {\n/-spec \"b\"\n}\n").unwrap();
    }

    #[test]
    fn arbitrary_kdl_parses_or_reports_a_location() {
        let parts = "area|spec|from|waivers|max-days|mode|tests|examples|timeout| | | |\n|;|{|}|\"|\"a\"|\"é/**\"|\"\"\"|\
            #|r|\\|/-|/*|*/|//|(|)|=|1e999|-1|#nan|\u{2028}|語";
        let (parts, mut random) = (parts.split('|').collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
        for _ in crate::util::fuzz::generate_seeds(3000) {
            let text: String = (0..random.usize(..16)).map(|_| parts[random.usize(..parts.len())]).collect();
            if let Err(error) = parse(&text) {
                assert!(format!("{:?}", miette::Report::new(error)).contains("specgate.kdl"), "{text:?}");
            }
        }
    }

    #[test]
    fn required_fields_add_to_the_standard_five() {
        let rules = parse("waivers { require \"owner\" \"ticket\"; }").unwrap().waivers;
        assert_eq!(rules.required, ["clause", "reason", "owner", "pr", "expires", "ticket"]);
    }

    #[test]
    fn every_shipped_policy_is_valid() {
        let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/policies")).unwrap().collect();
        assert!(!files.is_empty());
        for file in files {
            let policy = parse(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
            assert!(policy.names_specs());
        }
    }
}

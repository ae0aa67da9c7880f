//! Parses a `spec-example` block.

use std::fmt::{self, Display};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::argument::Argument;
use super::runner::{PROGRAM_RUNTIME, Runners};
use super::value::{OutputFilter, create_excerpt};
use crate::execution::workspace::is_source_file;
use crate::finding::Location;
use crate::policy;
use crate::spec::FencedBlock;
use crate::util::text::{self, LineIndex};
use crate::util::time;
use crate::util::yaml::{self, Node, Value};

const KEYS: [&str; 9] = ["call", "run", "args", "now", "scrub", "select", "timeout", "raises", "clause"];

#[derive(Clone, Debug)]
pub struct Example {
    pub job: Job,
    pub filter: OutputFilter,
    /// Whether the example declares `raises: true`, which silences the warning that it raises on both revisions.
    pub raises: bool,
    pub location: Location,
}

/// The parts of an example that determine its execution.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    /// The name of the policy node that has the settings of this job's runner.
    pub runtime_name: &'static str,
    pub now: DateTime<Utc>,
    pub timeout: Duration,
    pub call: Call,
    /// The module of `call`'s target, followed by that of each nested `!call`. Empty for a `run` example.
    pub modules: Vec<String>,
    /// The program and its arguments, for a `run` example.
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Call {
    pub target: String,
    /// A mapping or a list.
    pub args: Argument,
}

#[derive(Clone, Debug)]
pub struct ParseError {
    pub message: String,
    offset: usize,
}

impl ParseError {
    pub fn from_node(node: &Node, message: impl Into<String>) -> Self {
        Self { message: message.into(), offset: node.range.start }
    }

    pub fn get_location(&self, block: &FencedBlock) -> Location {
        Location {
            path: block.location.path.clone(),
            line: block.location.line + LineIndex::new(&block.text).get_line_number(self.offset),
        }
    }
}

impl Example {
    pub fn parse(block: &FencedBlock, defaults: &policy::Examples, runners: &Runners) -> Result<Self, ParseError> {
        let node = yaml::parse(&block.text)
            .map_err(|error| ParseError { message: format!("not valid YAML: {error}"), offset: error.offset })?;
        validate_keys(&node, &KEYS)?;
        let ((runtime_name, modules), call, command) = match (node.get("call"), node.get("run")) {
            (Some(target), None) => {
                let call = Call::parse(&node)?;
                (call.resolve_runtime(runners, target)?, call, Vec::new())
            }
            (None, Some(run)) => {
                let command = parse_string_list(run).filter(|words| !words.is_empty());
                let command =
                    command.ok_or_else(|| ParseError::from_node(run, "`run` takes a list: [program, argument]"))?;
                let args = parse_arguments(&node, Argument::Map(Vec::new()))?;
                if args.to_json().is_none() {
                    return Err(ParseError::from_node(
                        run,
                        "`run` gets `args` as JSON, which has no `!call`, .inf or .nan",
                    ));
                }
                ((PROGRAM_RUNTIME, Vec::new()), Call { target: command.join(" "), args }, command)
            }
            _ => return Err(ParseError::from_node(&node, "an example needs either `call` or `run`")),
        };
        let now = parse_optional_field(&node, "now", "a time such as 2026-01-15T00:00:00Z", parse_instant)?
            .unwrap_or(defaults.now);
        let timeout = parse_optional_field(&node, "timeout", "a positive number of seconds", parse_seconds)?
            .unwrap_or(defaults.timeout);
        Ok(Self {
            job: Job { runtime_name, now, timeout, call, modules, command },
            filter: OutputFilter {
                select: parse_optional_field(&node, "select", "a list of paths, such as [lines.total]", parse_paths)?
                    .unwrap_or_default(),
                scrub: parse_optional_field(&node, "scrub", "a list of field names", parse_string_list)?
                    .unwrap_or_else(|| defaults.scrub.clone()),
            },
            raises: parse_optional_field(&node, "raises", "true or false", |it| {
                it.as_text()?.to_lowercase().parse().ok()
            })?
            .unwrap_or_default(),
            location: block.location.clone(),
        })
    }

    /// Returns `true` if this example verifies everything that `old` does. Its timeout must not be shorter, because
    /// base might then time out and leave nothing to compare.
    pub fn subsumes(&self, old: &Self) -> bool {
        self.job.has_same_inputs(&old.job) && self.filter == old.filter && self.job.timeout >= old.job.timeout
    }

    /// Formats the call with its arguments, truncated for display.
    pub fn format_label(&self) -> String {
        create_excerpt(&self.job.call.to_string(), 0)
    }
}

impl Job {
    pub fn has_same_inputs(&self, other: &Self) -> bool {
        (&self.call, self.now) == (&other.call, other.now)
    }

    /// Returns the command arguments that are plain values: neither the program, a module nor a path.
    pub fn list_operands(&self) -> Vec<&String> {
        let is_code = |pair: &[String]| pair[0] == "-m" || is_source_file(&pair[1]) || pair[1].contains('/');
        self.command.windows(2).filter(|pair| !is_code(pair)).map(|pair| &pair[1]).collect()
    }

    /// Returns the functions that this job calls, or all its command arguments, any of which may be a script.
    pub fn list_targets(&self) -> Vec<&str> {
        if self.runtime_name != PROGRAM_RUNTIME {
            return self.call.list_targets();
        }
        self.command.iter().map(|argument| argument.trim_start_matches("./")).collect()
    }
}

impl Call {
    pub(super) fn parse_nested(node: &Node) -> Result<Self, ParseError> {
        validate_keys(node, &["call", "args"])?;
        Self::parse(node)
    }

    fn parse(node: &Node) -> Result<Self, ParseError> {
        let target = node.get("call").and_then(Node::as_text).unwrap_or_default().trim().trim_start_matches("./");
        Ok(Self { target: target.to_owned(), args: parse_arguments(node, Argument::List(Vec::new()))? })
    }

    /// Returns `target`, followed by the target of each nested `!call`.
    fn list_targets(&self) -> Vec<&str> {
        let nested = self.args.list_descendants().into_iter();
        let nested = nested.filter_map(|value| if let Argument::Call(it) = value { Some(&*it.target) } else { None });
        [self.target.as_str()].into_iter().chain(nested).collect()
    }

    /// Returns the runtime whose syntax the targets have, and the module of each target. `node` locates an error.
    fn resolve_runtime(&self, runners: &Runners, node: &Node) -> Result<(&'static str, Vec<String>), ParseError> {
        let Some(runner) = runners.example_runners.iter().find(|it| it.parse_target_module(&self.target).is_some())
        else {
            let samples = Vec::from_iter(runners.example_runners.iter().map(|runner| runner.get_target_syntax()));
            return Err(ParseError::from_node(node, format!("`call` takes `{}`", samples.join("`, or `"))));
        };
        let modules = self.list_targets().into_iter().map(|it| runner.parse_target_module(it).map(String::from));
        let modules = modules.collect::<Option<_>>().ok_or_else(|| {
            ParseError::from_node(node, "a `!call` must name a function in the language of the example's `call`")
        })?;
        Ok((runner.get_runtime_name(), modules))
    }

    /// Returns the last segment of `target`.
    pub fn get_function_name(&self) -> &str {
        self.target.rsplit(['.', '#']).next().unwrap_or_default()
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}({})", self.target, self.args.format_undelimited())
    }
}

fn validate_keys(node: &Node, allowed_keys: &[&str]) -> Result<(), ParseError> {
    let Value::Map(pairs) = &node.value else {
        return Err(ParseError::from_node(node, "expected a mapping with `call` and `args`"));
    };
    let Some((key, _)) = pairs.iter().find(|(key, _)| !key.as_text().is_some_and(|key| allowed_keys.contains(&key)))
    else {
        return Ok(());
    };
    let name = key.as_text().unwrap_or_default();
    let help = match text::find_closest_match(name, allowed_keys.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the keys allowed here are `{}`", allowed_keys.join("`, `")),
    };
    Err(ParseError::from_node(key, format!("unknown key `{name}`; {help}")))
}

fn parse_arguments(example: &Node, default: Argument) -> Result<Argument, ParseError> {
    let Some(node) = example.get("args") else { return Ok(default) };
    match Argument::parse(node)? {
        Argument::Null => Ok(default),
        args @ (Argument::List(_) | Argument::Map(_)) => Ok(args),
        _ => Err(ParseError::from_node(node, "`args` takes a mapping or a list")),
    }
}

fn parse_optional_field<T>(
    example: &Node,
    key: &str,
    expected: &str,
    read: fn(&Node) -> Option<T>,
) -> Result<Option<T>, ParseError> {
    let read = |node| read(node).ok_or_else(|| ParseError::from_node(node, format!("`{key}` takes {expected}")));
    example.get(key).map(read).transpose()
}

fn parse_string_list(node: &Node) -> Option<Vec<String>> {
    let Value::List(items) = &node.value else { return None };
    items.iter().map(|item| item.as_text().map(String::from)).collect()
}

fn parse_paths(node: &Node) -> Option<Vec<String>> {
    let is_valid = |path: &String| path.split('.').all(|segment| !segment.is_empty());
    parse_string_list(node).filter(|paths| !paths.is_empty() && paths.iter().all(is_valid))
}

fn parse_instant(node: &Node) -> Option<DateTime<Utc>> {
    time::parse_utc_datetime(node.as_text()?)
}

fn parse_seconds(node: &Node) -> Option<Duration> {
    time::create_timeout(node.as_text()?.parse().ok()?)
}

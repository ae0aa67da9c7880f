//! Parses the policy's `regression` node.

use std::time::Duration;

use super::examples::{parse_repository_directory, parse_timeout};
use super::node::Node;
use super::{Error, Pattern};

pub const FILES_PLACEHOLDER: &str = "{files}";
pub const REPORT_PLACEHOLDER: &str = "{report}";

#[derive(Clone, Debug)]
pub struct Regression {
    /// The first suite that matches a test file runs it. The runner of any other file is detected.
    pub suites: Vec<Suite>,
    /// The timeout for one invocation of a test runner.
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Suite {
    /// Empty means every test file.
    pub tests: Vec<Pattern>,
    pub command: Option<String>,
    /// The working directory of `command`.
    pub directory: Option<String>,
    pub prepare: Option<String>,
}

impl Default for Regression {
    fn default() -> Self {
        Self { suites: Vec::new(), timeout: Duration::from_secs(10 * 60) }
    }
}

impl Regression {
    pub(super) fn parse(node: Node) -> Result<Self, Error> {
        let block = node.parse_block(&["suite", "timeout"])?;
        Ok(Self {
            suites: block.find_all("suite").map(parse_suite).collect::<Result<_, _>>()?,
            timeout: block.parse_optional("timeout", parse_timeout)?.unwrap_or(Self::default().timeout),
        })
    }
}

fn parse_suite(node: Node) -> Result<Suite, Error> {
    let (_, block) = node.parse_named_block(&["tests", "command", "directory", "prepare"])?;
    let parse_directory = |node: Node| {
        node.parse_value("a directory of the repository, from its root", |value| {
            let directory = parse_repository_directory(value.as_string()?).ok()?;
            crate::util::paths::join_normalized("", &directory)
        })
    };
    Ok(Suite {
        tests: block.parse_patterns("tests")?,
        command: block.parse_optional("command", parse_command)?,
        directory: block.parse_optional("directory", parse_directory)?,
        prepare: block.parse_optional("prepare", Node::parse_string)?,
    })
}

fn parse_command(node: Node) -> Result<String, Error> {
    let command = node.parse_string()?;
    if command.contains(FILES_PLACEHOLDER) && !command.contains(REPORT_PLACEHOLDER) {
        return Err(node.create_error(
            "a `command` with `{files}` also needs `{report}`",
            "make it write JUnit XML to `{report}`, or omit both placeholders for a runner that specgate knows",
        ));
    }
    Ok(command)
}

//! Parses the policy's `examples` node.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::Error;
use super::node::Node;
use crate::util::time;

/// 2026-01-15T00:00:00Z.
const DEFAULT_NOW: i64 = 1_768_435_200;
const RUNTIME_NODES: [&str; 5] = ["command", "path", "env", "setup", "prepare"];

#[derive(Clone, Debug)]
pub struct Examples {
    /// The names of the fields that are dropped from every output.
    pub scrub: Vec<String>,
    /// The time at which the clock is frozen.
    pub now: DateTime<Utc>,
    /// The timeout for each example.
    pub timeout: Duration,
    /// The names of the environment variables that `prepare` inherits from the caller.
    pub prepare_env: Vec<String>,
    pub python: Runtime,
    pub node: Runtime,
    pub run: Runtime,
}

/// How one language's examples are run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runtime {
    /// The interpreter and its arguments. Empty means the language's default.
    pub command: Vec<String>,
    /// The import search path. Empty means the language's default.
    pub path: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What runs before the examples: Python code, or the path of a Node module.
    pub setup: Option<String>,
    /// The shell command that installs the dependencies in the root of each revision.
    pub prepare: Option<String>,
}

impl Default for Examples {
    fn default() -> Self {
        Self {
            scrub: ["id", "created_at", "request_id"].map(String::from).into(),
            now: DateTime::from_timestamp(DEFAULT_NOW, 0).unwrap_or_default(),
            timeout: Duration::from_secs(10),
            prepare_env: Vec::new(),
            python: Runtime::default(),
            node: Runtime::default(),
            run: Runtime::default(),
        }
    }
}

impl Examples {
    pub(super) fn parse(node: Node) -> Result<Self, Error> {
        let block = node.parse_block(&["scrub", "now", "timeout", "prepare-env", "python", "node", "run"])?;
        let default = Self::default();
        Ok(Self {
            scrub: block.parse_optional("scrub", Node::parse_strings)?.unwrap_or(default.scrub),
            now: block.parse_optional("now", parse_timestamp)?.unwrap_or(default.now),
            timeout: block.parse_optional("timeout", parse_timeout)?.unwrap_or(default.timeout),
            prepare_env: block.collect_strings("prepare-env")?,
            python: block.parse_optional("python", |node| parse_runtime(node, &RUNTIME_NODES))?.unwrap_or_default(),
            node: block.parse_optional("node", |node| parse_runtime(node, &RUNTIME_NODES))?.unwrap_or_default(),
            run: block.parse_optional("run", |node| parse_runtime(node, &["env", "prepare"]))?.unwrap_or_default(),
        })
    }

    /// Returns the settings of the policy node `name`: `python`, `node`, or else `run`.
    pub fn get_runtime(&self, name: &str) -> &Runtime {
        match name {
            "python" => &self.python,
            "node" => &self.node,
            _ => &self.run,
        }
    }

    pub fn list_runtimes(&self) -> [&Runtime; 3] {
        [&self.python, &self.node, &self.run]
    }
}

impl Runtime {
    pub fn get_command_or(&self, default: &str) -> Vec<String> {
        if self.command.is_empty() { vec![default.to_owned()] } else { self.command.clone() }
    }
}

fn parse_timestamp(node: Node) -> Result<DateTime<Utc>, Error> {
    node.parse_value("a time such as \"2026-01-15T00:00:00Z\"", |value| time::parse_utc_datetime(value.as_string()?))
}

pub(super) fn parse_timeout(node: Node) -> Result<Duration, Error> {
    node.parse_value("a positive number of seconds", |value| {
        time::create_timeout(value.as_float().or(value.as_integer().map(|integer| integer as f64))?)
    })
}

fn parse_runtime(node: Node, allowed_names: &[&str]) -> Result<Runtime, Error> {
    let block = node.parse_block(allowed_names)?;
    let parse_command =
        |node: Node| node.parse_value("a command line", |it| shlex::split(it.as_string()?).filter(|it| !it.is_empty()));
    Ok(Runtime {
        command: block.parse_optional("command", parse_command)?.unwrap_or_default(),
        path: block.parse_values("path", parse_repository_directory)?,
        env: block.parse_values("env", parse_env_variable)?.into_iter().collect(),
        setup: block.parse_optional("setup", Node::parse_string)?,
        prepare: block.parse_optional("prepare", Node::parse_string)?,
    })
}

/// Rejects a `path` outside the repository, because it would have the same content for base and head.
pub(super) fn parse_repository_directory(path: &str) -> Result<String, String> {
    let is_outside_repository = path.starts_with('/') || path.split('/').any(|part| part == "..");
    if is_outside_repository {
        Err("`path` must be a directory inside the repository, relative to its root".into())
    } else {
        Ok(path.to_owned())
    }
}

fn parse_env_variable(setting: &str) -> Result<(String, String), String> {
    let (name, value) = setting.split_once('=').filter(|it| !it.0.is_empty()).ok_or("`env` takes \"NAME=value\"")?;
    Ok((name.to_owned(), value.to_owned()))
}

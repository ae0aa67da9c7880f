//! The result of one run of an example.

use std::fmt::{self, Display};
use std::time::Duration;

use super::value::{Difference, OutputFilter, Strictness, Value, create_excerpt};
use crate::execution::prepare::PrepareFailure;

pub type Outcome = Result<Output, Failure>;

#[derive(Clone, Debug)]
pub enum Output {
    Returned(Value),
    /// An exception. `message` is not compared.
    Raised {
        name: String,
        fields: Value,
        message: String,
    },
    /// The result of a `run` example.
    Exited {
        exit_code: i32,
        stdout: Value,
    },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} does not exist")]
    Missing(String),

    #[error("the import failed: {0}")]
    ImportFailed(String),

    #[error("`args` does not match the signature: {0}")]
    SignatureMismatch(String),

    /// The runner's message, which names the loader to install.
    #[error("{0}")]
    NeedsLoader(String),

    #[error("the output cannot be compared: {0}; return data, or exclude the field with `scrub` or `select`")]
    Uncomparable(String),

    #[error(
        "the output is flaky: two runs returned {0}; make it deterministic, or exclude the field with `scrub` or `select`"
    )]
    Flaky(Difference),

    #[error("the example exceeded its timeout of {} s; increase `timeout`", .0.as_secs_f64())]
    Timeout(Duration),

    #[error("the process exited without a response ({0})")]
    Crashed(String),

    #[error("the example tried to use the network ({0}); call code that needs no network access")]
    Network(String),

    #[error("`{program}` cannot be started: {cause}; install it, or correct the command")]
    SpawnFailed { program: String, cause: String },

    #[error(transparent)]
    PrepareFailed(PrepareFailure),

    #[error(
        "an installed package imports the checkout's {0}, which differs from this revision's; add a `prepare` command to the policy"
    )]
    WrongRevisionImport(String),
}

/// The outcome of a run, with the metadata that the runner collected.
#[derive(Clone, Debug)]
pub struct RunResult {
    pub outcome: Outcome,
    /// The number of parameters that a Node function declares.
    pub arity: Option<usize>,
    /// The repository's files that Node loaded, or that the command of a `run` example names.
    pub loaded_files: Vec<String>,
    /// `false` only if the run provably read no changed file, so that base would produce the same outcome.
    pub is_affected: bool,
}

impl From<Outcome> for RunResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, arity: None, loaded_files: Vec::new(), is_affected: true }
    }
}

impl Failure {
    /// Returns `true` if the example's target is missing, cannot be imported, or has an incompatible signature.
    pub fn is_target_mismatch(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::ImportFailed(_) | Self::SignatureMismatch(_))
    }
}

impl Output {
    fn apply_filter(&self, filter: &OutputFilter) -> Result<Self, String> {
        Ok(match self {
            Self::Returned(value) => Self::Returned(filter.apply(value)?),
            Self::Raised { name, fields, message } => Self::Raised {
                name: name.clone(),
                fields: filter.apply_to_exception(fields)?,
                message: message.clone(),
            },
            Self::Exited { exit_code, stdout } => Self::Exited { exit_code: *exit_code, stdout: filter.apply(stdout)? },
        })
    }

    /// Returns the return value, the exception's fields or stdout.
    pub fn get_value(&self) -> &Value {
        match self {
            Self::Returned(value) | Self::Raised { fields: value, .. } | Self::Exited { stdout: value, .. } => value,
        }
    }

    pub fn find_differences(&self, after: &Self, strictness: Strictness) -> Vec<Difference> {
        let compare_values = |path| self.get_value().find_differences(path, after.get_value(), strictness);
        match (self, after) {
            (Self::Returned(_), Self::Returned(_)) => compare_values(""),
            (Self::Raised { name: old, .. }, Self::Raised { name: new, .. }) if old == new => compare_values(old),
            (Self::Exited { exit_code: old, .. }, Self::Exited { exit_code: new, .. }) => {
                let exit_code = (old != new).then(|| Difference::new("exit_code", &old.to_string(), &new.to_string()));
                exit_code.into_iter().chain(compare_values("stdout")).collect()
            }
            _ => vec![Difference::new("", &self.to_string(), &after.to_string())],
        }
    }
}

/// Returns the outcome common to all `runs` of one job after applying `filter`, or `Failure::Flaky`.
pub fn get_stable_outcome(runs: &[RunResult], filter: &OutputFilter) -> Outcome {
    let filter_outcome = |run: &RunResult| match &run.outcome {
        Ok(output) => output.apply_filter(filter).map_err(Failure::Uncomparable),
        Err(failure) => Err(failure.clone()),
    };
    let first = filter_outcome(&runs[0])?;
    for run in &runs[1..] {
        if let Some(difference) = first.find_differences(&filter_outcome(run)?, Strictness::Exact).into_iter().next() {
            return Err(Failure::Flaky(difference));
        }
    }
    Ok(first)
}

impl Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Returned(value) => value.fmt(f),
            Self::Raised { name, fields, message } => {
                write!(f, "raises {name}")?;
                if !matches!(fields, Value::Object(fields) if fields.is_empty()) {
                    write!(f, " {fields}")?;
                }
                if message.is_empty() { Ok(()) } else { write!(f, " ({})", create_excerpt(message, 0)) }
            }
            Self::Exited { exit_code, stdout } => write!(f, "{{exit_code: {exit_code}, stdout: {stdout}}}"),
        }
    }
}

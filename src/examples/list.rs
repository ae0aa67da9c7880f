//! Lists the outputs of one revision's examples, for `specgate examples`.

use serde::Serialize;

use super::outcome::get_stable_outcome;
use super::revision_executor::{Isolation, RevisionExecutor, RunsByJob};
use super::{Error, Example, ExecutionContext, ProgressCallback, Runners};
use crate::finding::Location;
use crate::git::Tree;
use crate::policy;
use crate::spec::FencedBlock;

#[derive(Debug, Serialize)]
pub struct ExampleOutput {
    pub clause: Option<String>,
    #[serde(flatten)]
    #[serde(rename = "place")]
    pub location: Location,
    /// `None` if the example is malformed.
    pub call: Option<String>,
    pub output: Option<String>,
    /// The error message, if the example has no output.
    pub broken: Option<String>,
}

pub fn list_outputs<'a>(
    runners: &Runners,
    tree: &Tree,
    settings: &policy::Examples,
    blocks: impl Iterator<Item = &'a FencedBlock>,
    progress: ProgressCallback,
) -> Result<Vec<ExampleOutput>, Error> {
    let parsed: Vec<_> = blocks.map(|block| (block, Example::parse(block, settings, runners))).collect();
    let examples: Vec<_> = parsed.iter().filter_map(|(_, example)| example.as_ref().ok()).collect();
    let mut runs = RunsByJob::new();
    if !examples.is_empty() {
        let context = ExecutionContext::new(runners, &[], settings, Some(progress))?;
        let executor = RevisionExecutor::new(&context, tree, settings)?;
        runs = executor.run_jobs(examples.iter().map(|example| &example.job), Isolation::Full)?;
        executor.confirm_determinism(&examples, &mut runs)?;
    }
    let outputs = parsed.into_iter().map(|(block, example)| {
        let (location, call, outcome) = match example {
            Ok(example) => {
                let outcome =
                    get_stable_outcome(&runs[&example.job], &example.filter).map_err(|failure| failure.to_string());
                (block.location.clone(), Some(example.format_label()), outcome)
            }
            Err(error) => (error.get_location(block), None, Err(error.message)),
        };
        let output = outcome.as_ref().ok().map(ToString::to_string);
        ExampleOutput { clause: block.clause.clone(), location, call, output, broken: outcome.err() }
    });
    Ok(outputs.collect())
}

//! The response format of the runner protocol.

use serde::Deserialize;

use super::outcome::{Failure, Outcome, Output};
use super::value::{Token, Value, create_excerpt};
use crate::execution::workspace::Workspace;

/// Returns the error for a well-formed message that the protocol does not allow in the current state.
pub fn create_protocol_error() -> super::ExecutionError {
    Failure::Crashed("unexpected message from the runner".into()).into()
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerResponse {
    Returned(Vec<Token>),
    Raised { name: String, fields: Vec<Token>, message: String },
    Missing(String),
    ImportFailed(String),
    SignatureMismatch(String),
    NeedsLoader(String),
    Uncomparable(String),
    Network(String),
}

impl RunnerResponse {
    pub fn into_outcome(self, workspace: &Workspace) -> Outcome {
        let format_message = |text: String| create_excerpt(&workspace.mask_paths(&text), 0);
        let decode_tokens = |tokens| {
            Value::from_tokens(tokens, &|text| workspace.mask_paths(text))
                .ok_or_else(|| Failure::Uncomparable("a value that changes while it is read".into()))
        };
        Err(match self {
            Self::Returned(tokens) => return decode_tokens(tokens).map(Output::Returned),
            Self::Raised { name, fields, message } => {
                return Ok(Output::Raised { name, fields: decode_tokens(fields)?, message: format_message(message) });
            }
            Self::Missing(description) => Failure::Missing(format_message(description)),
            Self::ImportFailed(cause) => Failure::ImportFailed(format_message(cause)),
            Self::SignatureMismatch(cause) => Failure::SignatureMismatch(format_message(cause)),
            Self::NeedsLoader(cause) => Failure::NeedsLoader(workspace.mask_paths(&cause)),
            Self::Uncomparable(description) => Failure::Uncomparable(format_message(description)),
            Self::Network(address) => Failure::Network(format_message(address)),
        })
    }
}

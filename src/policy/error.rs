//! Errors from loading a policy.

use std::sync::Arc;

use miette::{Diagnostic, NamedSource, SourceSpan};

use super::{INDEX_PATH, POLICY_PATH, Source};
use crate::git;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("{}: {message}", file.name())]
    Invalid {
        message: String,
        #[help]
        help: String,
        #[source_code]
        file: Arc<NamedSource<String>>,
        #[label]
        span: SourceSpan,
    },

    #[error("no spec area is configured: neither {POLICY_PATH} nor {INDEX_PATH} names one")]
    #[diagnostic(help("run `specgate init`, or name a policy file with `--policy`"))]
    Unconfigured,

    #[error("the policy's patterns are too complex to match together")]
    #[diagnostic(help("use fewer or simpler patterns"))]
    Patterns(#[from] globset::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),
}

impl Source {
    /// Returns the source text for a terminal diagnostic. Each control character becomes one `?`, which preserves
    /// byte offsets.
    pub fn to_named_source(&self) -> NamedSource<String> {
        let sanitized = self.text.replace(|c: char| c.is_ascii_control() && !matches!(c, '\n' | '\t'), "?");
        NamedSource::new(&self.name, sanitized)
    }

    pub(super) fn create_error(
        &self,
        span: impl Into<SourceSpan>,
        message: impl ToString,
        help: impl ToString,
    ) -> Error {
        Error::Invalid {
            message: crate::util::text::escape_control_characters(&message.to_string()).into_owned(),
            help: help.to_string(),
            file: Arc::new(self.to_named_source()),
            span: span.into(),
        }
    }
}

//! `specgate tag`.

use clap::Args;
use miette::Result;

use super::Outcome;
use super::flags::{Output, Settings};
use crate::commands::tag;

/// Make tests cite a clause, with a `spec:ID` comment above each
#[derive(Args)]
#[command(after_help = "Examples:\n  specgate tag billing/4.2 tests/test_refunds.py\n  \
    specgate tag billing/4.2 'tests/test_billing.py::test_refund_*' 'covers the unused days'")]
pub(super) struct Tag {
    /// The clause's ID
    clause: String,

    /// A file, directory or glob; the name of a test, class or suite, with `*` as a wildcard; or PATH::NAME
    #[arg(required = true, value_name = "TEST", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tests: Vec<String>,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

impl Tag {
    pub fn run(self) -> Result<Outcome> {
        let report = tag::add_tags(&self.settings.open_checkout()?, &self.clause, &self.tests)?;
        self.output.print_report("tag.txt", &report)?;
        Ok(Outcome::Pass)
    }
}

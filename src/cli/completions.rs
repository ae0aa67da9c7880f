//! `specgate completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use miette::Result;

use super::{Cli, Outcome, output};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example:\n  source <(specgate completions bash)")]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
        output::write_stdout(&String::from_utf8_lossy(&script))?;
        Ok(Outcome::Pass)
    }
}

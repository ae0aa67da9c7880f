//! specgate fails a change that alters what a spec-tagged test asserts while the cited clause stays as it was.

mod claims;
pub mod cli;
mod commands;
mod examples;
mod execution;
mod finding;
mod gate;
mod git;
mod github;
mod interpreter;
mod languages;
mod policy;
mod project;
mod report;
mod spec;
mod symbols;
mod syntax;
mod test_runs;
mod trace;
mod util;

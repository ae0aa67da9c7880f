//! The GitHub Action, its reports and the release.

#![cfg(test)]

mod act;
mod checkouts;
mod events;
mod hub;
mod inputs;
mod installs;
mod job;
mod reports;
mod scripts;
#[path = "../support/mod.rs"]
mod support;
mod templates;
mod test_runs;
mod tools;

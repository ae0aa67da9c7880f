//! What the GitHub Action needs beyond the gate: the event, the commits to compare, and the runner.

pub mod action;
mod commits;
mod error;
mod event;
pub mod runner;

pub use self::error::Error;
pub use self::event::Event;

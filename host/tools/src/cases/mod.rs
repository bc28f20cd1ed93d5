//! Test cases: one reconcile, admission or conversion each, written in YAML and run on a compiled plugin with no cluster.
//!
//! A case goes through the daemon's own sandbox and [`tholepin_runtime::evaluate`]; only its inputs differ.
//! `docs/testing.md` describes the format.

mod admission;
mod answers;
pub mod converge;
mod conversion;
mod expect;
mod finding;
mod format;
mod replies;
pub mod report;
mod rewrite;
mod run;
mod runner;
mod scene;
mod schemas;
mod server;
mod world;

pub use finding::{Difference, Finding, Verdict};
pub use rewrite::with_expectations;
pub use runner::{Runner, files};

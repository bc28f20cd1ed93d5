//! `tholepin test --converge`: runs a case on a real API server, reconciles it with the daemon's own code
//! until nothing is written, and then disturbs it. A case that cannot be set up there is reported as
//! skipped.

mod bench;
mod compare;
mod converger;
mod endpoints;
mod hand_edits;
mod settle;
mod stage;
mod trials;

pub use converger::Converger;

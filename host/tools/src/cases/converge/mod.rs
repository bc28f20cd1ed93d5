//! `tholepin test --converge`: a case on a real API server, reconciled by the daemon's own code
//! until nothing is written, and then disturbed. A case that cannot be put there is said to be skipped.

mod bench;
mod compare;
mod converger;
mod endpoints;
mod settle;
mod stage;
mod trials;

pub use converger::Converger;

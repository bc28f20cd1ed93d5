//! `tholepin replay`: makes a recorded call again, offline, and turns it into a test case.

mod call;
pub mod to_case;

pub use call::{Replayed, outcome, replay};

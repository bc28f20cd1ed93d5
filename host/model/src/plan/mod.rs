//! What a plugin wants ([`Plan`]), and the writes that it takes to get there ([`Writes`]).
//!
//! A plan is checked whole before it yields a write, and a write that would change nothing is
//! left out.

mod action;
mod builder;
mod children;
mod edits;
mod generated_names;
mod limits;
mod patch;
mod place;
mod resolve;
mod status;
mod wanted;
mod write;

pub use action::*;
pub use builder::Plan;
pub(crate) use children::is_outdated;
pub use generated_names::NameGenerator;
pub use limits::{MAX_ACTION_BYTES, MAX_ACTIONS, MAX_BYTES, MAX_CONDITIONS};
pub use patch::json_patched;
pub use resolve::{Writes, resolve};
pub use status::{Stamps, StatusChange};
pub use write::{Operation, Write};

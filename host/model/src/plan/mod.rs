//! A plugin's desired state ([`Plan`]), and the writes that bring the cluster to it ([`Writes`]).
//!
//! A plan is checked whole before it yields a write, and a write that would change nothing is
//! left out.

pub(crate) mod action;
mod builder;
mod children;
mod edits;
mod generated_names;
mod limits;
mod marks;
mod needed;
mod patch;
mod place;
pub mod repair;
mod resolve;
mod status;
mod status_schema;
mod wanted;
mod weight;
pub(crate) mod write;

pub use action::*;
pub use builder::Plan;
pub(crate) use children::is_outdated;
pub use generated_names::NameGenerator;
pub use limits::{LARGE_PLAN, MAX_ACTION_BYTES, MAX_ACTIONS, MAX_BYTES, MAX_CONDITIONS};
pub use marks::{cleanup_writes, mark_writes};
pub use patch::json_patched;
pub use resolve::{Writes, resolve};
pub use status::StatusChange;
pub use status_schema::StatusSchema;
pub use weight::weight;
pub use write::{Operation, Write};

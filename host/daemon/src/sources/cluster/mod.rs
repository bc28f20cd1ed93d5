//! Plugins from the cluster's `Plugin` objects.
//!
//! A leader runs those of its shard that it has claimed, and writes their status. A standby keeps
//! warm whatever that status names as the last good version. A plugin that moves to another shard
//! is let go only when its reconciles have ended, or is taken when the old shard's Lease has.

mod controller;
mod status;

pub(crate) use controller::serve;
pub use controller::{DEFINITION, resource};
pub(crate) use status::{is_observed, reconciled_kinds};

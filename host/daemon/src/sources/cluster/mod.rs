//! Plugins from the cluster's `Plugin` objects.
//!
//! A leader runs the plugins of its shard that it has claimed, and writes their status. A standby preloads
//! the last good version named in that status. When a plugin moves to another shard, the old shard releases
//! it once its reconciles have finished, or the new shard takes it once the old shard's Lease has expired.

mod controller;
mod status;

pub(crate) use controller::serve;
pub use controller::{DEFINITION, resource};
pub(crate) use status::{is_observed, reconciled_kinds};

//! Plugins from the cluster's `Plugin` and `NamespacedPlugin` objects.
//!
//! A leader runs the plugins of its shard that it has claimed, and writes their status. A standby preloads
//! the last good version named in that status. When a plugin moves to another shard, the old shard releases
//! it once its reconciles have finished, or the new shard takes it once the old shard's Lease has expired.

mod controller;
mod events;
mod kinds;
mod status;
mod tracked;
mod unhosted;

pub(crate) use controller::serve;
pub use kinds::{DEFINITION, definition, object_of, plugin_name, resource};
pub use status::{Claim, NO_HOST, claim};
pub(crate) use status::{is_observed, reconciled_kinds};
pub use tracked::spec_of;
pub use unhosted::no_host;

//! What a module would do to a live cluster: one reconcile of each object, called in shadow, with
//! each write judged by the API server's dry run. Nothing is stored, and no secret is in the result.

mod change;
mod definitions;
mod object;
mod plugin;
mod report;
mod webhooks;

pub use change::{line, masked_differences};
pub use plugin::of;
pub use report::Preview;

//! Runs one loaded plugin. It does not know where the plugin came from, or that it has versions.
//!
//! ```text
//! informer -> controller::wake -> queue -> controller::worker -> controller::reconcile
//!                                     live (gather) -> evaluate (call, check) -> apply (write) -> schedule
//! ```

pub mod apply;
pub mod conflicts;
pub mod controller;
pub mod evaluate;
pub mod files;
pub mod live;
pub mod metrics;
pub mod own_metrics;
pub mod plugin;
pub mod queue;
pub mod recorder;
mod route;
pub mod shadow;
pub mod shared;
pub mod throttle;
pub mod webhook;

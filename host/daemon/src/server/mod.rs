//! The HTTP server: probes, `/metrics`, `/status`, `/logs`, `/recordings` and `/rollback`.

mod access;
mod metrics;
mod own_metrics;
mod recordings;
pub mod report;
mod routes;

pub use routes::serve;

pub use crate::rollout::rollback::{Rollback, Way};

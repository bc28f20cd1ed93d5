//! The HTTP server: probes, `/metrics`, `/status` and `/recordings`.

mod metrics;
mod own_metrics;
mod recordings;
pub mod report;
mod routes;

pub use routes::serve;

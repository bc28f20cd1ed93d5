//! Serves the plugins' webhooks on every replica, and registers them from the leader.
//!
//! ```text
//! rollout -> routes <- server (review) <- the API server <- registration, sweep (configuration)
//!              '-> roll_call            certificates -> server, registration
//! ```

mod certificates;
mod configuration;
mod followed;
mod metrics;
mod options;
mod registration;
mod review;
mod roll_call;
mod routes;
mod server;
mod service;
mod sweep;

pub(crate) use metrics::WebhookMetrics;
pub(crate) use options::Site;
pub use options::WebhookOptions;
pub(crate) use registration::{Registration, Unregistered};
pub(crate) use service::Webhooks;

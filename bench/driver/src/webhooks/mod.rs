//! The webhooks of `plugins/cron-job` on a real cluster: serving them from either side, and calling them.

pub mod cron_jobs;
mod endpoint;
mod registration;
pub mod reviews;
mod server;

pub use self::server::{SIDES, Server};

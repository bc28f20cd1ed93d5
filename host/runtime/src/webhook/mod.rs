//! Calls a plugin's webhooks. The daemon serves and registers them.

pub mod admitter;
pub mod converter;
pub mod request;
pub mod trial;

//! All of Tholepin's access to the Kubernetes API: connecting, discovery, reads, writes, and the shared
//! informers with their stores.

mod access_review;
mod apply_body;
mod backoff;
mod caller;
mod catalog;
mod client;
mod coalesce;
mod connect;
mod discovery;
mod error;
mod forward;
mod informer;
mod lease;
mod pass;
mod provenance;
mod proxy;
mod questions;
mod read;
mod session;
mod store;
mod subscriptions;
mod survey;
pub mod trace;
mod trust;
mod turns;
mod warnings;
mod write;

pub use backoff::Backoff;
pub use caller::Caller;
pub use catalog::{Catalog, Following, Listing};
pub use client::{Cluster, Fence};
pub use connect::{ConnectError, Connection};
pub use error::Error;
pub use informer::{
    Admission, Availability, CacheStats, Change, Expectation, Informers, Lines, Listener, Topic, Watch,
};
pub use lease::Election;
pub use subscriptions::Interest;
pub use trust::{SystemRoots, TrustError, crypto_provider, tls_config};
pub use turns::{Turn, Turns};
pub use write::{Answer, Mode};

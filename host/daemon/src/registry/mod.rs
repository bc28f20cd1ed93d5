//! Modules in an OCI registry. What is pulled is checked against its digests, is no larger than a
//! module may be, and comes over TLS unless plain HTTP was asked for. No error holds a credential.

mod layout;
pub mod login;
mod pull;
mod repository;
mod signatures;
mod transport;

pub(crate) use pull::{own_keys, pull};
pub use repository::{Repository, parse};
pub(crate) use transport::Unavailable;
pub use transport::{Advice, Route};

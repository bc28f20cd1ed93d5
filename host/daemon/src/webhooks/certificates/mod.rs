//! The certificate that the webhook server presents, and the CA bundle that the API server trusts.

mod chain;
mod credentials;
mod folder;
mod keeper;
mod store;

pub(super) use credentials::Credentials;
pub(super) use keeper::{Source, keep};

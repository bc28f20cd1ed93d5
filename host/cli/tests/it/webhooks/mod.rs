//! Admission and conversion webhooks, as the API server and its clients meet them.
//!
//! Webhook configurations have no namespace, so each test's plugins have names of their own, and judge
//! only the test's namespaces or its own kinds.

mod admission;
mod availability;
mod certificates;
mod deadlocks;
mod examples;
mod failures;
mod gate;
mod judges;
mod registration;
mod removal;
mod secrets;
mod stream;
mod tls;
mod widgets;

//! Sends one reconcile's writes, and records what the caches must show before the next reconcile. A refused
//! write stops the plan. No write is resent: the object is reconciled again instead.

mod applier;
mod confirm;
mod events;
mod finalizers;
mod plan;
mod repair;
mod send;
mod unconfirmed;

pub use applier::{AFTER_BUDGET, Applier, Sent, Stop, WriteLog};
pub use events::EventLog;
pub use unconfirmed::UnconfirmedWrite;

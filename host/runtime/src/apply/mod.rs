//! Sends one reconcile's writes, and notes what the caches must show before the next. A refused
//! write stops the plan, and nothing is ever sent twice: the object is reconciled afresh.

mod applier;
mod confirm;
mod events;
mod finalizers;
mod plan;
mod repair;
mod send;
mod unconfirmed;

pub use applier::{Applier, Sent, Stop, WriteLog};
pub use events::EventLog;
pub use unconfirmed::UnconfirmedWrite;

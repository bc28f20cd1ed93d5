//! One controller, from an informer's event to the writes of a reconcile:
//!
//! ```text
//! wake -> (queue) -> worker -> reconcile -> schedule
//! ```
//!
//! A [`ControllerState`] outlives reloads and a [`Loop`] does not, so no key is reconciled twice at
//! once, and no timer or tombstone is lost in a reload.

mod breaker;
mod context;
mod reconcile;
mod reconciliation;
mod schedule;
mod state;
mod step;
mod wake;
mod worker;

pub use state::ControllerState;
pub use step::Stepper;
pub use worker::Loop;

//! One controller, from an informer's event to the writes of a reconcile:
//!
//! ```text
//! wake -> (queue) -> worker -> reconcile -> schedule
//! ```
//!
//! A [`ControllerState`] outlives reloads and [`Loops`] do not, so no key is reconciled twice at
//! once, and no timer or tombstone is lost in a reload.

mod breaker;
mod canary;
mod changes;
mod context;
mod cutoff;
mod direct;
mod first_pass;
mod loops;
mod reconcile;
mod reconciliation;
mod router;
mod schedule;
mod state;
mod step;
mod trial;
mod wake;
mod worker;

pub use canary::Canary;
pub use loops::{ControllerStates, Loops};
pub use state::ControllerState;
pub use step::Stepper;

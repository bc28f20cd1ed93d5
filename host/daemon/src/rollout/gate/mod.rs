//! The rollout gate. Before a new version takes over, it and the running version are called in shadow (with
//! no side effects) about every cached object. The new version is held if its additional deletes, changes
//! or failures exceed what is allowed, or if its webhooks would refuse or harm existing objects.

mod crds;
mod effects;
mod judge;
mod schema;
mod verdict;
mod webhooks;

pub use judge::judge;
pub use verdict::{Verdict, applies, approval, is_approved};
pub use webhooks::judge_webhooks;

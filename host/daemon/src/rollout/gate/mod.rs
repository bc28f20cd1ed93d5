//! The gate. Before a new version takes over, it and the running one are called in shadow about
//! every cached object. The new one is held for what it would do beyond the running one.

mod crds;
mod effects;
mod judge;
mod schema;
mod verdict;

pub use judge::judge;
pub use verdict::{Verdict, applies};

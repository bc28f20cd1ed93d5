//! Shared informers: one list and one watch for each kind, version and namespace scope, however
//! many read it.
//!
//! An informer holds the least that covers all of its readers, and lists again when that changes.
//! Readers never see a half-filled store, and a reader that is slow delays no other, since
//! listeners only enqueue. It stops when its last reader goes.

mod expectation;
mod informers;
mod lines;
mod readers;
mod state;
mod stream;
mod sync;
mod watch;

pub use expectation::Expectation;
pub use informers::{CacheStats, Informers};
pub use lines::Lines;
pub use readers::{Change, Listener, Topic};
pub use state::Availability;
pub use watch::{Admission, Watch};

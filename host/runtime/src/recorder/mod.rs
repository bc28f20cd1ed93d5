//! The flight recorder: recent reconciles with all of their inputs, within a bound in bytes.
//!
//! An entry shares its objects with the caches, and nothing is copied or masked until someone asks
//! for it. Failed reconciles and those that wrote have shelves of their own, so that a flood of
//! quiet ones cannot push them out.

mod call;
mod export;
pub mod format;
mod rings;
pub mod tape;

pub use call::RecordedCall;
pub use rings::{Recorder, RecordingQuery};
pub use tape::Tape;

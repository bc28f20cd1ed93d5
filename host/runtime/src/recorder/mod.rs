//! The flight recorder: recent reconciles with all of their inputs, within a memory limit.
//!
//! A recorded call shares its objects with the caches, and nothing is copied or masked until someone asks
//! for it. Failed reconciles and those that wrote have their own ring buffers, so that a flood of no-op
//! reconciles cannot evict them.

mod call;
mod export;
pub mod format;
mod rings;
pub mod tape;

pub use call::RecordedCall;
pub use rings::{Recorder, RecordingQuery};
pub use tape::Tape;

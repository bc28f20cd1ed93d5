//! Takes one plugin from the version that runs to the one that is desired.

mod error;
mod fallback;
pub mod gate;
pub mod lifecycle;
mod obtain;
mod removal;
pub mod rollback;
mod room;
pub mod serving;
mod stages;
pub mod status;

//! Takes one plugin from the version that runs to the one that is desired.

mod error;
pub mod gate;
pub mod lifecycle;
mod obtain;
mod room;
pub mod serving;
pub mod status;

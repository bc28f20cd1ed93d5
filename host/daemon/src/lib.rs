//! The Tholepin daemon: watch, cache, queue, evaluate, apply. `docs/architecture.md` is the map.

pub mod cases;
pub mod cli;
pub mod evaluate;
pub mod state;

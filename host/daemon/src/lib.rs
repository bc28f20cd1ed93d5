//! The Tholepin daemon: watch, cache, queue, evaluate, apply. `docs/architecture.md` is the map.

pub mod allocator;
pub mod apply;
pub mod cases;
pub mod cli;
pub mod controller;
pub mod evaluate;
pub mod host;
pub mod leader;
pub mod live;
pub mod plugin;
pub mod preview;
mod process;
pub mod queue;
pub mod recorder;
pub mod roles;
pub mod shadow;
pub mod state;
pub mod telemetry;

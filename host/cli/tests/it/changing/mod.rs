//! Changing a controller safely: previews, the gate, recordings and the loop breaker.

mod converge;
mod gate;
mod loops;
mod plan;
mod recorder;

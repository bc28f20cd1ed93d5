//! Changing a controller safely: previews, the gate, recordings and the loop breaker.

mod converge;
mod crds;
mod gate;
mod loops;
pub mod plan;
mod recorder;
mod unjudged;

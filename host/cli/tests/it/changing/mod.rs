//! Changing a controller safely: previews, the gate, recordings and the loop breaker.

mod converge;
mod crds;
pub mod gate;
mod loops;
pub mod plan;
pub mod recorder;
mod unjudged;

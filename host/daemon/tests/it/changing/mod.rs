//! Changing a controller safely: previews, the gate, recordings and the loop breaker.

mod loops;
mod recorder;

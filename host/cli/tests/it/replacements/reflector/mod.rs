//! The plugin `reflector`. The original is a .NET program that does not run here, so `original.rs` writes
//! what it would write, and `random.rs` compares the plugin with a model of its documented rules.

mod automatic;
mod by_hand;
mod cluster;
mod original;
mod random;
mod switching;

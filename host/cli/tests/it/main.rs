//! Every test that needs a control plane, in one binary so that they share it and link once.
//! They are black-box: they run the daemon as its users do. [`harness`] shows how to write one.
//!
//! Tests that take over a minute are marked `#[ignore = "long"]`.

mod authoring;
mod capabilities;
mod cases;
mod changing;
mod compatibility;
mod contract;
mod controllers;
mod daemon;
mod direct;
mod faults;
mod fuzz;
mod guards;
mod harness;
mod languages;
mod patterns;
mod platform;
mod replacements;
mod sandbox;
mod soak;
mod webhooks;

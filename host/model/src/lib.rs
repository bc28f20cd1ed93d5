//! Tholepin's values and decisions. Nothing here does I/O: what a call observes comes through
//! [`inputs::Inputs`], and what it wants leaves as [`plan::Writes`].

pub mod crd;
pub mod difference;
pub mod document;
pub mod failure;
pub mod inputs;
pub mod manifest;
pub mod names;
pub mod object;
pub mod plan;
pub mod reads;
pub mod secrets;
pub mod snapshot;
pub mod spec;
pub mod spelling;
pub mod text;
pub mod units;

//! Tholepin's data types and decision logic. Nothing here does I/O: a call reads through
//! [`inputs::Inputs`], and its result is a [`plan::Writes`].

mod access;
pub mod built_in;
pub mod child_kinds;
pub mod crd;
pub mod difference;
pub mod direct;
pub mod document;
mod entry;
pub mod failure;
pub mod fields;
pub mod finalizers;
pub mod inputs;
pub mod manifest;
pub mod metric;
pub mod names;
pub mod object;
pub mod ownership;
mod parent_annotation;
pub mod pattern;
pub mod plan;
pub mod projection;
pub mod question;
pub mod reads;
pub mod secrets;
pub mod singleton;
pub mod snapshot;
pub mod source_section;
pub mod spec;
pub mod special_verb;
pub mod spelling;
pub mod tenant;
pub mod text;
pub mod units;
pub mod webhook;
pub mod yaml;

//! The devkit.

//! Finds the programs that the devkit needs, and installs the missing ones into a per-user cache.
//!
//! An install happens once, however many threads and processes ask for it, and one that was
//! interrupted is never used. Nothing outside the cache is changed.

mod cache;
mod conda;
mod debian;
mod runtimes;
mod tool;
mod venv;
mod version;

pub(crate) use self::{cache::install_in, tool::executable};
pub use self::{
    cache::{cache_dir, install, path_variable},
    conda::{conda, program},
    debian::debian,
    runtimes::{go, node, npm_packages, python, venv},
    tool::{Tool, which},
};

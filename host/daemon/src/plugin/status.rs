//! How one plugin is doing.

use std::sync::Arc;

use crate::controller::Work;

/// What keeps a plugin from running as it is wished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The wished version was refused.
    NotLoaded(String),
    /// A kind that it needs cannot be read.
    Waiting(String),
}

/// How one plugin is doing.
#[derive(Clone, Default)]
pub struct Status {
    /// Its first wish has led somewhere: it runs, or has a problem.
    pub settled: bool,
    /// It is no longer wished for, and has stopped.
    pub removed: bool,
    /// The digest of the module that runs.
    pub digest: Option<String>,
    /// What is wrong.
    pub problem: Option<Problem>,
    /// The work of its controllers.
    pub works: Vec<Arc<Work>>,
}

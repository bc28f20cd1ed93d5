//! The result of running a case.

use std::time::Duration;

use serde_json::Value;
use tholepin_sandbox::LogLine;

/// The result of one case, or of a file that could not be read.
pub struct Finding {
    pub name: String,
    pub verdict: Verdict,
    /// What the plugin logged.
    pub log: Vec<LogLine>,
    pub time: Duration,
}

pub enum Verdict {
    Passed,
    /// The call did not give what the case expects.
    Failed(Difference),
    /// It did not, and the file now expects what it gave.
    Updated(Difference),
    /// It passed, and so did these trials on a control plane.
    Converged(String),
    /// It failed a trial that needs no expectation, as these lines say.
    Unsettled(Vec<String>),
    /// It passed, and cannot be put on a control plane, for this reason.
    Skipped(String),
    /// The case could not be run, for this reason.
    Broken(String),
}

/// Two values of a case's `expect`.
pub struct Difference {
    /// None if the case has no expectation.
    pub expected: Option<Value>,
    pub actual: Value,
}

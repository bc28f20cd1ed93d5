//! Why a desired version does not run, and when to try it again.

use std::time::Duration;

use tholepin_cluster::Backoff;
use tholepin_runtime::plugin::LoadError;

use super::status::Problem;

pub const RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };
/// For what is costly to do again: a compiler that was killed, or a gate that calls every object.
pub const SLOW_RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(300) };

/// Why the desired version does not run.
pub struct RolloutError {
    pub problem: Problem,
    /// Set if another try may succeed with the same spec and module.
    pub retry: Option<Backoff>,
}

impl From<LoadError> for RolloutError {
    fn from(LoadError { error, transient }: LoadError) -> Self {
        let compiling = matches!(error.downcast_ref(), Some(tholepin_sandbox::Error::Compiler(_)));
        let passes_by_itself = compiling
            || error.is::<crate::registry::Unavailable>()
            || error.downcast_ref().is_some_and(tholepin_cluster::Error::is_transient);
        RolloutError {
            problem: Problem::NotLoaded { why: format!("{error:#}"), needs_person: !passes_by_itself },
            retry: transient.then_some(if compiling { SLOW_RETRY } else { RETRY }),
        }
    }
}

//! Why a reconcile gave no plan. `?` turns any ordinary error into a transient failure.

use std::error::Error;
use std::fmt::{self, Write};
use std::time::Duration;

/// What a handler returns.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Ends a reconcile: nothing of its plan is applied, and the object gets a Warning event.
// It is not an `Error` itself, or the conversion from every error would overlap with the identity.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong, for the event and the failure condition.
    pub message: String,
    /// One word in CamelCase. The host's default is `ReconcileFailed`.
    pub reason: Option<String>,
    /// Whether the host waits for a change instead of retrying.
    pub permanent: bool,
    /// When to retry, if not with backoff.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// A failure that the host retries with backoff.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), reason: None, permanent: false, retry_after: None }
    }

    /// A failure that the host does not retry until something that the call read changes.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { permanent: true, ..Self::transient(message) }
    }

    /// Names the reason, one word in CamelCase.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Retries after this long, and not with backoff. The failure becomes transient.
    #[must_use]
    pub fn retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), permanent: false, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let _ = write!(message, ": {cause}");
        }
        Self::transient(message)
    }
}

/// Rounds up, so that a short delay never becomes none.
pub(crate) fn milliseconds(delay: Duration) -> u64 {
    u64::try_from(delay.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}

//! Why a reconcile failed, in the form that Events, conditions and the next snapshot show.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{document, names, text};

/// The plugin failed and named no reason.
pub const RECONCILE_FAILED: &str = "ReconcileFailed";
/// A panic, an exception or a trap.
pub const PLUGIN_CRASHED: &str = "PluginCrashed";
/// Time, memory or another limit.
pub const LIMIT_EXCEEDED: &str = "LimitExceeded";
/// An action is malformed or not allowed.
pub const INVALID_PLAN: &str = "InvalidPlan";
/// A read or a request is malformed or not allowed.
pub const INVALID_READ: &str = "InvalidRead";
/// The host could not answer a read.
pub const READ_FAILED: &str = "ReadFailed";
/// The API server refused a write, or did not answer.
pub const WRITE_FAILED: &str = "WriteFailed";
/// A child's name is taken.
pub const RESOURCE_EXISTS: &str = "ErrResourceExists";
/// A conversion returned an error.
pub const CONVERSION_FAILED: &str = "ConversionFailed";

/// Every reason that the host gives to a reconcile by itself.
pub const HOST_REASONS: [&str; 8] = [
    RECONCILE_FAILED,
    PLUGIN_CRASHED,
    LIMIT_EXCEEDED,
    INVALID_PLAN,
    INVALID_READ,
    READ_FAILED,
    WRITE_FAILED,
    RESOURCE_EXISTS,
];

const MAX_MESSAGE_BYTES: usize = 4096;

/// The longest delay that a plugin can ask for. A longer one would overflow a timer.
pub const MAX_DELAY: Duration = Duration::from_secs(365 * 24 * 3600);

/// A failed call, plan or write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[error("{message}")]
pub struct Failure {
    /// One word in CamelCase.
    pub reason: String,
    /// What failed, and what to do.
    pub message: String,
    /// Trying again is useless until something that the call read changes.
    #[serde(default)]
    pub permanent: bool,
    /// The delay before the next try, in place of backoff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// The API server's status code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    reason: Option<String>,
    permanent: bool,
    retry_after_ms: Option<u64>,
}

impl Failure {
    /// A failure that is retried with backoff.
    pub fn transient(reason: &str, message: impl AsRef<str>) -> Self {
        let message = text::shorten(message.as_ref(), MAX_MESSAGE_BYTES).into_owned();
        Failure { reason: reason.to_owned(), message, permanent: false, retry_after_ms: None, code: None }
    }

    /// A failure that is not retried until something that the call read changes.
    pub fn permanent(reason: &str, message: impl AsRef<str>) -> Self {
        Failure { permanent: true, ..Failure::transient(reason, message) }
    }

    /// A panic, an exception or a trap.
    pub fn crashed(message: impl AsRef<str>) -> Self {
        Failure::transient(PLUGIN_CRASHED, message)
    }

    /// A call that ran into a limit, which the message names.
    pub fn limit(message: impl AsRef<str>) -> Self {
        Failure::transient(LIMIT_EXCEEDED, message)
    }

    /// An action that is malformed or not allowed.
    pub fn invalid_plan(message: impl AsRef<str>) -> Self {
        Failure::permanent(INVALID_PLAN, message)
    }

    /// A read or a request that is malformed or not allowed.
    pub fn invalid_read(message: impl AsRef<str>) -> Self {
        Failure::permanent(INVALID_READ, message)
    }

    /// A read that the host could not answer.
    pub fn read_failed(message: impl AsRef<str>) -> Self {
        Failure::transient(READ_FAILED, message)
    }

    /// The failure that a plugin made, from the arguments of the WIT constructor.
    pub fn from_plugin(message: &str, options: &str) -> Self {
        let options: Options = match document::from_json(options) {
            Ok(options) => options,
            Err(error) => {
                return Failure::invalid_plan(format!("the failure's options: {error} ({message})"));
            }
        };
        let reason =
            options.reason.as_deref().filter(|reason| !reason.is_empty()).unwrap_or(RECONCILE_FAILED);
        if !names::is_reason(reason) {
            let reason = text::shorten(reason, 128);
            return Failure::invalid_plan(format!(
                "the reason {reason:?} must be one word in CamelCase ({message})"
            ));
        }
        Failure {
            permanent: options.permanent,
            retry_after_ms: options.retry_after_ms,
            ..Failure::transient(reason, message)
        }
    }

    /// The delay that this failure asks for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after_ms.map(|milliseconds| Duration::from_millis(milliseconds).min(MAX_DELAY))
    }

    /// Keeps this as the failure that a plan ends with, unless `deferred` has one. A transient failure
    /// comes before a permanent one, so that its write is tried again.
    pub fn defer(self, deferred: &mut Option<Failure>) {
        if deferred.as_ref().is_none_or(|known| known.permanent && !self.permanent) {
            *deferred = Some(self);
        }
    }

    /// The message, without the number of the action that failed.
    pub fn cause(&self) -> &str {
        let numbered = self.message.strip_prefix("action ").and_then(|rest| rest.split_once("): "));
        numbered.map_or(&self.message, |(_, cause)| cause)
    }

    /// The same failure, with `context` put before its message.
    pub fn within(mut self, context: impl std::fmt::Display) -> Self {
        self.message = text::shorten(&format!("{context}: {}", self.message), MAX_MESSAGE_BYTES).into_owned();
        self
    }
}

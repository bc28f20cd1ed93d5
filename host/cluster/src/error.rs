//! What can go wrong with a request.

use std::time::Duration;

use kube::client::AuthError;
use serde::Deserialize;
use tholepin_model::text;

/// A failed request.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The API server answered with an error.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        /// The reason in its Status, such as `AlreadyExists`.
        reason: String,
        /// The message in its Status.
        message: String,
        /// The fields that it finds invalid, such as `spec.ports[1].name`.
        fields: Box<[String]>,
        /// The delay that it asks for.
        retry_after: Option<Duration>,
        /// Its whole answer.
        body: Box<[u8]>,
    },
    /// No answer came, or none that can be read, so a write may or may not have happened.
    #[error("no answer from the API server at {server}: {cause}")]
    Unanswered {
        /// The server's address.
        server: String,
        /// What happened instead.
        cause: String,
    },
    /// Something in front of the API server answered in its place. That is an outage, so this has no
    /// [`Error::code`], and a write may or may not have happened.
    #[error(
        "no answer from the API server at {server}: a proxy in front of it answered {status}; check the proxy's route"
    )]
    Intercepted {
        /// The server's address.
        server: String,
        /// The HTTP status that the proxy sent.
        status: u16,
    },
    /// The write was not sent, because this host does not hold the lease.
    #[error("this host is not the leader")]
    NotLeader,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    reason: String,
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    retry_after_seconds: Option<u64>,
    causes: Vec<StatusCause>,
}

#[derive(Deserialize)]
struct StatusCause {
    field: Option<String>,
}

impl Error {
    /// The refusal in `body`, which is a Status unless a proxy wrote it.
    pub(crate) fn refused(code: Option<u16>, retry_after: Option<u64>, body: &[u8]) -> Error {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = code.unwrap_or(status.code);
        let message = match status.message.as_str() {
            _ if code == 401 => "the API server does not accept the credentials: renew them".to_owned(),
            "" => format!(
                "the API server answered {code}: {}",
                text::shorten(String::from_utf8_lossy(body).trim(), 200)
            ),
            message => text::shorten(message, 2000).into_owned(),
        };
        let seconds = retry_after.or(status.details.retry_after_seconds);
        Error::Refused {
            code,
            reason: status.reason,
            message,
            fields: status.details.causes.into_iter().filter_map(|cause| cause.field).collect(),
            retry_after: seconds.map(|s| Duration::from_secs(s.min(300))),
            body: body.into(),
        }
    }

    /// The HTTP status, if the server answered. A 404, 409, 410 or 422 is always the API server's own.
    pub fn code(&self) -> Option<u16> {
        match self {
            Error::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// The delay that the server asks for.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Error::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The fields for which the server's validation has refused an object. Admission names none.
    pub fn invalid_fields(&self) -> &[String] {
        match self {
            Error::Refused { code: 422, fields, .. } => fields,
            _ => &[],
        }
    }

    /// Whether the same request may succeed later, with nothing changed by anyone.
    pub fn is_transient(&self) -> bool {
        self.fate_unknown() || matches!(self.code(), None | Some(409 | 429))
    }

    /// Whether the server's message has these words.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Error::Refused { message, .. } if message.contains(words))
    }

    /// Whether a write that failed with this error may still have been stored, or may be stored later.
    pub fn fate_unknown(&self) -> bool {
        match self {
            // An apply that does not fit the schema gets 500, and is certain not to have happened.
            Error::Refused { code, .. } => *code >= 500 && !self.says("failed to create typed patch object"),
            Error::Unanswered { .. } | Error::Intercepted { .. } => true,
            Error::NotLeader => false,
        }
    }
}

/// An error and its causes on one line, each said once.
pub(crate) fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    // kube's own message for this error includes the exec plugin's output, which may contain the token.
    if let Some(AuthError::AuthExecRun { cmd, out }) =
        causes().find_map(|cause| cause.downcast_ref::<AuthError>())
    {
        let complaint = String::from_utf8_lossy(&out.stderr);
        let last = complaint.trim().lines().last().unwrap_or("it gave no reason");
        return format!("the exec plugin {cmd} ended with {}: {}", out.status, text::shorten(last, 300));
    }
    let mut line = String::new();
    for cause in causes() {
        // A parser's later lines quote the file, which may hold credentials.
        let text = cause.to_string();
        let text = text.lines().next().unwrap_or_default().trim_start_matches("ServiceError: ");
        if !line.contains(text) {
            line.extend([if line.is_empty() { "" } else { ": " }, text]);
        }
    }
    line
}

//! The questions that a call can put to the API server. Their serialised form is what recordings hold,
//! and what the `answers` of a test case match.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::object::Kind;

/// The questions that a controller declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Questions {
    /// The ServiceAccounts whose tokens it asks for, or `*` for any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<String>,
    /// It asks for access reviews.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub access_reviews: bool,
    /// It reads pods' logs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pod_logs: bool,
}

/// One question. Its answer is JSON, and null if what it is about does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiQuestion {
    /// Answered by the status of a TokenRequest.
    Token(TokenRequest),
    /// The spec of a SubjectAccessReview, answered by its status.
    AccessReview(Map<String, Value>),
    /// Answered by a text.
    PodLog(LogRequest),
    /// The host's own question about a kind whose version is not served. It is answered by the
    /// `apiVersion` that is preferred for that kind.
    PreferredVersion(Kind),
}

/// The argument of `token`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenRequest {
    /// The ServiceAccount's namespace.
    #[serde(default)]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Empty for the API server's own audience.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audiences: Vec<String>,
    /// None for the API server's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiration_seconds: Option<u32>,
}

/// The argument of `pod-log`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LogRequest {
    /// The pod's namespace.
    #[serde(default)]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// None for a pod's only container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// How many lines, from the end.
    #[serde(default = "default_tail_lines")]
    pub tail_lines: u32,
    /// The log of the container's last run, and not of its present one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub previous: bool,
}

fn default_tail_lines() -> u32 {
    100
}

/// Such as `get a token for the ServiceAccount team/robot`.
impl fmt::Display for ApiQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ApiQuestion::Token(TokenRequest { namespace, name, .. }) => {
                write!(f, "get a token for the ServiceAccount {namespace}/{name}")
            }
            ApiQuestion::AccessReview(_) => f.write_str("review access"),
            ApiQuestion::PodLog(LogRequest { namespace, name, .. }) => {
                write!(f, "read the log of Pod {namespace}/{name}")
            }
            ApiQuestion::PreferredVersion(kind) => write!(f, "find the served versions of {kind}"),
        }
    }
}

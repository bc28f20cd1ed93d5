//! Questions to the API server, and their answers.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::time::{seconds, since_epoch};

/// A request for [`Snapshot::token`](crate::Snapshot::token).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use]
pub struct TokenRequest {
    /// The ServiceAccount's name.
    pub name: String,
    /// Its namespace, if not the reconciled object's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Who may accept the token. The default is the API server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audiences: Vec<String>,
    /// How long the token should last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiration_seconds: Option<u64>,
}

impl TokenRequest {
    /// A request for a token of the ServiceAccount of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: None, audiences: vec![], expiration_seconds: None }
    }

    /// The ServiceAccount is in this namespace.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Adds an audience.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.audiences.push(audience.into());
        self
    }

    /// How long the token should last. The API server may choose another time.
    pub fn expires_after(self, lifetime: Duration) -> Self {
        Self { expiration_seconds: Some(seconds(lifetime)), ..self }
    }
}

/// A ServiceAccount's token. Its `Debug` form leaves the secret out.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Token {
    /// The bearer token.
    pub token: String,
    /// When it stops being valid.
    #[serde(rename = "expirationTimestamp", deserialize_with = "timestamp")]
    pub expires: SystemTime,
}

impl Token {
    /// A token, for a fake snapshot.
    pub fn new(token: impl Into<String>, expires: SystemTime) -> Self {
        Self { token: token.into(), expires }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("expires", &self.expires).finish_non_exhaustive()
    }
}

fn timestamp<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
    let elapsed = since_epoch(&String::deserialize(deserializer)?);
    Ok(SystemTime::UNIX_EPOCH + elapsed.ok_or_else(|| D::Error::custom("not an RFC 3339 timestamp"))?)
}

/// The answer of [`Snapshot::review_access`](crate::Snapshot::review_access).
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AccessReview {
    /// Whether the action would be allowed.
    pub allowed: bool,
    /// Whether an authorizer forbids it, and not merely none allows it.
    pub denied: bool,
    /// Why, if an authorizer says.
    pub reason: Option<String>,
    /// What went wrong during the check. The answer may hold all the same.
    pub evaluation_error: Option<String>,
}

impl AccessReview {
    /// An answer without a reason, for a fake snapshot.
    pub fn new(allowed: bool) -> Self {
        Self { allowed, ..Self::default() }
    }
}

/// A request for [`Snapshot::pod_log`](crate::Snapshot::pod_log).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use]
pub struct PodLogRequest {
    /// The pod's name.
    pub name: String,
    /// Its namespace, if not the reconciled object's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Which of its containers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// How many lines from the end. The default is 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail_lines: Option<u32>,
    /// Whether it is about the container's run before its last restart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub previous: bool,
}

impl PodLogRequest {
    /// A request for the log of the pod of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: None, container: None, tail_lines: None, previous: false }
    }

    /// The pod is in this namespace.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The log of this container.
    pub fn container(self, container: impl Into<String>) -> Self {
        Self { container: Some(container.into()), ..self }
    }

    /// This many lines from the end.
    pub fn tail_lines(self, lines: u32) -> Self {
        Self { tail_lines: Some(lines), ..self }
    }

    /// The log of the container's run before its last restart.
    pub fn previous(self) -> Self {
        Self { previous: true, ..self }
    }
}

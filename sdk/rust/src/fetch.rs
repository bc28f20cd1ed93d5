//! HTTP requests to the plugin's endpoints, and their replies.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};
use crate::json::{decode, encode};

/// How much of a refusal's body goes into the failure, and so into an event.
const QUOTED_CHARACTERS: usize = 300;

/// A request for [`Snapshot::fetch`](crate::Snapshot::fetch).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Request {
    /// Such as `GET`.
    #[serde(skip_serializing_if = "is_get")]
    pub method: String,
    /// From `/`, percent-encoded, below the operator's base URL. Empty if there is a `url`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// A whole URL, in place of `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Names and values, which the host encodes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<(String, String)>,
    /// Names and values. The host adds the operator's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    /// The whole body.
    #[serde(skip)]
    pub body: Vec<u8>,
}

fn is_get(method: &str) -> bool {
    method == "GET"
}

fn end_of_path(url: &str) -> usize {
    url.find(['?', '#']).unwrap_or(url.len())
}

impl Request {
    /// A request with any method.
    pub fn new(method: impl Into<String>, path: impl Into<String>) -> Self {
        let (method, path) = (method.into(), path.into());
        Self { method, path, url: None, query: vec![], headers: vec![], body: vec![] }
    }

    /// A request to a whole URL, which the endpoint's `allow` must cover.
    pub fn for_url(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::new(method, "") }
    }

    /// Where it goes, for a message. A URL's query is left out, because it may hold a credential.
    pub(crate) fn address(&self) -> &str {
        self.url.as_deref().map_or(&self.path, |url| &url[..end_of_path(url)])
    }

    /// A GET request.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new("GET", path)
    }

    /// A POST request.
    pub fn post(path: impl Into<String>) -> Self {
        Self::new("POST", path)
    }

    /// A PUT request.
    pub fn put(path: impl Into<String>) -> Self {
        Self::new("PUT", path)
    }

    /// A PATCH request.
    pub fn patch(path: impl Into<String>) -> Self {
        Self::new("PATCH", path)
    }

    /// A DELETE request.
    pub fn delete(path: impl Into<String>) -> Self {
        Self::new("DELETE", path)
    }

    /// Adds one segment to the path, percent-encoded, so that a `/` or `?` in it stays text.
    pub fn segment(mut self, segment: &str) -> Self {
        let rest = self.url.as_mut().map(|url| url.split_off(end_of_path(url))).unwrap_or_default();
        let path = self.url.as_mut().unwrap_or(&mut self.path);
        if !path.ends_with('/') {
            path.push('/');
        }
        for byte in segment.bytes() {
            if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
                path.push(byte.into());
            } else {
                let _ = write!(path, "%{byte:02X}");
            }
        }
        path.push_str(&rest);
        self
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body and, unless the request has one, its content type.
    #[track_caller]
    pub fn json(self, body: impl Serialize) -> Self {
        let request = self.body(encode(&body));
        match find_header(&request.headers, "content-type") {
            Some(_) => request,
            None => request.header("content-type", "application/json"),
        }
    }
}

/// An HTTP reply, whatever its status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Names in lower case, with their values, in the order received.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Response {
    /// A reply without headers, for a fake endpoint.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![], body: body.into() }
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body as JSON. One that does not fit is a transient failure that names the field.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.text()).map_err(|cause| {
            Failure::transient(format!("the reply does not fit the plugin's types: {cause}"))
        })
    }

    /// The reply if its status is 2xx. Otherwise a transient failure that quotes the start of the
    /// body, and honours a `Retry-After` in seconds.
    pub fn error_for_status(self) -> Result<Self> {
        if self.is_success() {
            return Ok(self);
        }
        let quote: String = self.text().trim().chars().take(QUOTED_CHARACTERS).collect();
        let colon = if quote.is_empty() { "" } else { ": " };
        let failure = Failure::transient(format!("the endpoint answered {}{colon}{quote}", self.status));
        Err(match self.header("retry-after").and_then(|seconds| seconds.trim().parse().ok()) {
            Some(0) | None => failure,
            Some(seconds) => failure.retry_after(Duration::from_secs(seconds)),
        })
    }
}

fn find_header<'a>(headers: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.as_str())
}

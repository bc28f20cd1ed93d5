//! A request to the API server in Kubernetes' terms, and patterns that pick some out.

use std::time::Instant;

use bytes::Bytes;
use http::Request;
use serde_json::Value;

/// One request, as the proxy received it.
#[derive(Clone, Debug)]
pub struct Call {
    /// `get`, `list`, `watch`, `create`, `update`, `apply`, `patch` or `delete`.
    pub verb: &'static str,
    /// `deployments`, or with its subresource, `deployments/status`. Empty for discovery.
    pub resource: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    /// Null unless it is JSON.
    pub body: Value,
    pub at: Instant,
}

/// A write, and the server's answer.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub call: Call,
    pub code: u16,
    pub reply: Bytes,
}

impl Call {
    pub(super) fn is_write(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch") && !self.resource.starts_with("selfsubject")
    }

    pub(super) fn of(request: &Request<Bytes>) -> Self {
        let (resource, name) = target(request.uri().path());
        let uri = request.uri().to_string();
        let content_type = request.headers().get("content-type").and_then(|value| value.to_str().ok());
        let verb = match request.method().as_str() {
            "GET" if uri.contains("watch=true") || uri.contains("watch=1") => "watch",
            "GET" if name.is_empty() && !resource.is_empty() => "list",
            "POST" => "create",
            "PUT" => "update",
            "PATCH" if content_type.is_some_and(|value| value.contains("apply-patch")) => "apply",
            "PATCH" => "patch",
            "DELETE" => "delete",
            _ => "get",
        };
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        Self { verb, resource, name, uri, body, at: Instant::now() }
    }
}

fn target(path: &str) -> (String, String) {
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let below_version = match &segments[..] {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    let below_namespace = match below_version {
        ["namespaces", _, rest @ ..] if !matches!(rest, [] | ["status" | "finalize"]) => rest,
        rest => rest,
    };
    match below_namespace {
        [] => (String::new(), String::new()),
        [resource] => (resource.to_string(), String::new()),
        [resource, name] => (resource.to_string(), name.to_string()),
        [resource, name, subresource, ..] => (format!("{resource}/{subresource}"), name.to_string()),
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub verb: String,
    pub resource: String,
    pub name: Option<String>,
    pub uri_part: String,
}

impl Pattern {
    pub fn new(verb: &str, resource: &str) -> Self {
        Self { verb: verb.to_owned(), resource: resource.to_owned(), name: None, uri_part: String::new() }
    }

    pub fn matches(&self, call: &Call) -> bool {
        let verb_fits = match self.verb.as_str() {
            "*" => true,
            "write" => call.is_write(),
            verb => verb == call.verb,
        };
        verb_fits
            && (self.resource == "*" || self.resource == call.resource)
            && self.name.as_ref().is_none_or(|name| *name == call.name)
            && call.uri.contains(&self.uri_part)
    }
}

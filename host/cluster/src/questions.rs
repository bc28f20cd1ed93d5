//! Puts a plugin's questions to the API server. None of them stores anything, so a standby may ask too.

use http::{Method, StatusCode};
use serde_json::{Map, Value, json};
use tholepin_model::built_in;
use tholepin_model::object::{Kind, Resource};
use tholepin_model::question::{ApiQuestion, LogRequest, TokenRequest};

use crate::client::{Call, Cluster, JSON, path};
use crate::error::Error;

/// The most of a log that the kubelet sends.
const MAX_LOG_BYTES: &str = "1048576";

fn resource(api_version: &str, kind: &str) -> Resource {
    built_in::guess(&Kind::new(api_version, kind))
}

/// Whether the API server says that the object of this name does not exist.
fn is_absent(error: &Error, name: &str) -> bool {
    error.code() == Some(404) && error.says(&format!("{name:?} not found"))
}

impl Cluster {
    /// The answer to `question`, which is null if what it is about does not exist.
    pub async fn ask(&self, question: &ApiQuestion) -> Result<Value, Error> {
        match question {
            ApiQuestion::Token(request) => self.token(request).await,
            ApiQuestion::AccessReview(spec) => self.review(spec).await,
            ApiQuestion::PodLog(request) => self.pod_log(request).await,
            ApiQuestion::PreferredVersion(kind) => self.preferred_version(kind).await.map(Value::from),
        }
    }

    /// The `status` that the server gives to a request with this `spec`.
    pub(crate) async fn status_of(&self, path: String, kind: &Kind, spec: Value) -> Result<Value, Error> {
        let mut call = Call::new(Method::POST, path);
        let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec});
        (call.query, call.body) =
            (vec![("fieldValidation", "Strict")], Some((JSON, body.to_string().into())));
        let mut answer: Map<String, Value> = self.decode(&self.unfenced().send(call).await?)?;
        answer
            .remove("status")
            .filter(Value::is_object)
            .ok_or_else(|| self.unanswered(format_args!("what came is not a {kind}")))
    }

    async fn token(&self, request: &TokenRequest) -> Result<Value, Error> {
        let TokenRequest { namespace, name, audiences, expiration_seconds } = request;
        let path = path(&resource("v1", "ServiceAccount"), Some(namespace), &[name, "token"]);
        let spec = json!({"audiences": audiences, "expirationSeconds": expiration_seconds});
        match self.status_of(path, &Kind::new("authentication.k8s.io/v1", "TokenRequest"), spec).await {
            Err(error) if is_absent(&error, name) => Ok(Value::Null),
            other => other,
        }
    }

    /// A question about one namespace needs only an RBAC permission in that namespace.
    async fn review(&self, spec: &Map<String, Value>) -> Result<Value, Error> {
        let namespace =
            spec.get("resourceAttributes").and_then(|attributes| attributes["namespace"].as_str());
        let namespace = namespace.filter(|name| tholepin_model::names::is_dns_label(name));
        let kind = if namespace.is_some() { "LocalSubjectAccessReview" } else { "SubjectAccessReview" };
        let reviews = resource("authorization.k8s.io/v1", kind);
        self.status_of(path(&reviews, namespace, &[]), &reviews.kind, spec.clone().into()).await
    }

    async fn pod_log(&self, request: &LogRequest) -> Result<Value, Error> {
        let LogRequest { namespace, name, container, tail_lines, previous } = request;
        let (lines, previous) = (tail_lines.to_string(), previous.to_string());
        let mut call = Call::new(Method::GET, path(&resource("v1", "Pod"), Some(namespace), &[name, "log"]));
        call.query = vec![("tailLines", &lines), ("previous", &previous), ("limitBytes", MAX_LOG_BYTES)];
        call.query.extend(container.as_deref().map(|container| ("container", container)));
        let has_not_run = |error: &Error| {
            error.code() == Some(400)
                && ["is waiting to start", "previous terminated container", "does not have a host assigned"]
                    .iter()
                    .any(|words| error.says(words))
        };
        match self.read(call).await {
            // The pod has no node yet.
            Ok((head, _)) if head.status == StatusCode::NO_CONTENT => Ok(Value::Null),
            Err(error) if is_absent(&error, name) || has_not_run(&error) => Ok(Value::Null),
            other => other.map(|(_, log)| String::from_utf8_lossy(&log).into()),
        }
    }
}

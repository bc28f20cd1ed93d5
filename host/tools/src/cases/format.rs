//! The file format of a case. An unknown field is refused with its line and the nearest valid name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tholepin_model::inputs::{FailedWrite, LastFailure, State, Subject};
use tholepin_model::manifest::{Manifest, Subresource};
use tholepin_model::object::{Kind, Object};
use tholepin_model::spec::{API_VERSION, Limits, Spec, or_default};
use tholepin_model::webhook::{Operation, Request, User};
use tholepin_model::{document, singleton};

use super::expect::Expect;

/// A fixed name and not the module's, so that plugins in several languages can share their cases.
pub(super) const PLUGIN_NAME: &str = "test";

/// 2026-01-01T00:00:00Z. Expectations hold this time, so it can never change.
const DEFAULT_TIME: jiff::Timestamp = jiff::Timestamp::constant(1_767_225_600, 0);

/// A Kubernetes object, as the case gives it.
pub(super) type Given = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Case {
    api_version: String,
    kind: String,
    pub name: Option<String>,
    pub admission: Option<AdmissionRequest>,
    pub convert_to: Option<String>,
    pub object: Option<Given>,
    pub state: Option<State>,
    pub previous: Option<Given>,
    pub last_failure: Option<LastFailure>,
    #[serde(deserialize_with = "or_default")]
    pub failed_writes: Vec<FailedWrite>,
    #[serde(deserialize_with = "or_default")]
    pub children: Vec<Given>,
    #[serde(deserialize_with = "or_default")]
    pub objects: Vec<Given>,
    config: Option<Value>,
    namespaces: Option<Vec<String>>,
    limits: Option<Limits>,
    time: Option<jiff::Timestamp>,
    pub seed: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub replies: Vec<Reply>,
    #[serde(deserialize_with = "or_default")]
    pub answers: Vec<Answer>,
    #[serde(deserialize_with = "or_default")]
    pub kinds: Vec<KindFacts>,
    #[serde(deserialize_with = "or_default")]
    pub expect: Expect,
}

/// The request of an admission case. Unlike [`Request`], it refuses unknown fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct AdmissionRequest {
    operation: Operation,
    #[serde(deserialize_with = "or_default")]
    user: Sender,
    subresource: Option<Subresource>,
    dry_run: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sender {
    username: String,
    groups: Vec<String>,
    uid: Option<String>,
    extra: BTreeMap<String, Vec<String>>,
}

impl AdmissionRequest {
    pub fn request(&self) -> Request {
        let Sender { username, groups, uid, extra } = self.user.clone();
        let user = User { username, groups, uid, extra };
        Request { operation: self.operation, dry_run: self.dry_run, user, subresource: self.subresource }
    }
}

/// What discovery would say about a kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct KindFacts {
    api_version: String,
    kind: String,
    pub scope: Option<Scope>,
    pub installed: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum Scope {
    Namespaced,
    Cluster,
}

impl KindFacts {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}

/// What the API server answers to a question that has the given fields.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Answer {
    pub token: Option<Given>,
    pub access_review: Option<Given>,
    pub pod_log: Option<Given>,
    /// Null for what does not exist.
    #[serde(default)]
    pub answer: Value,
}

/// What an endpoint answers to a request.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    pub endpoint: String,
    pub method: Option<String>,
    #[serde(default)]
    pub path: String,
    pub url: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub query: BTreeMap<String, String>,
    pub status: Option<u16>,
    #[serde(default, deserialize_with = "or_default")]
    pub headers: BTreeMap<String, String>,
    pub json: Option<Value>,
    pub body: Option<String>,
    pub error: Option<String>,
}

impl Case {
    /// Every case of a file.
    pub fn parse_file(bytes: &[u8]) -> Result<Vec<Case>, String> {
        let cases = document::from_yaml::<Case>(bytes);
        // Another kind's fields would only give a puzzling error, so the kind is judged first.
        let documents = document::from_yaml::<Value>(bytes).map_err(|error| error.0)?;
        let says = |document: &Value, key, wanted| document.get(key).is_some_and(|given| given != wanted);
        let foreign =
            documents.iter().any(|it| says(it, "apiVersion", API_VERSION) || says(it, "kind", "TestCase"));
        match cases {
            Err(error) if !foreign => Err(error.0),
            Ok(cases) if cases.is_empty() => Err("it holds no case".into()),
            Ok(cases)
                if cases.iter().all(|case| case.api_version == API_VERSION && case.kind == "TestCase") =>
            {
                Ok(cases)
            }
            _ => Err(format!("each document must have `apiVersion: {API_VERSION}` and `kind: TestCase`")),
        }
    }

    /// The object that it is about. A case without one calls the controller that has no `for`, if there is one.
    pub fn subject(&self, manifest: &Manifest) -> Option<Given> {
        let has_singleton = manifest.controllers.iter().any(|controller| controller.parents.is_singleton());
        let placeholder = || serde_json::from_str(singleton::object(PLUGIN_NAME).json()).ok();
        self.object
            .clone()
            .or_else(|| placeholder().filter(|_| has_singleton && !self.expect.is_about_the_manifest()))
    }

    /// What an operator would have written for the plugin.
    pub fn spec(&self) -> Result<Spec, String> {
        let spec = Spec {
            config: self.config.clone(),
            namespaces: self.namespaces.clone(),
            limits: self.limits.unwrap_or_default(),
            ..Spec::default()
        };
        spec.check().map_err(|cause| cause.replace("spec.", ""))?;
        Ok(spec)
    }

    /// Refuses the fields that its sort of call would not look at.
    pub fn check(&self) -> Result<(), String> {
        let sort = match (&self.admission, &self.convert_to) {
            (Some(_), Some(_)) => {
                return Err("it has both `admission` and `convertTo`: make it two cases".into());
            }
            (Some(_), None) => "an admission",
            (None, Some(_)) => "a conversion",
            (None, None) => return self.expect.check_without_webhook(),
        };
        let converts = self.convert_to.is_some();
        let unused = [
            ("state", self.state.is_some()),
            ("lastFailure", self.last_failure.is_some()),
            ("failedWrites", !self.failed_writes.is_empty()),
            ("children", !self.children.is_empty()),
            ("replies", !self.replies.is_empty()),
            ("answers", !self.answers.is_empty()),
            ("previous", converts && self.previous.is_some()),
            ("objects", converts && !self.objects.is_empty()),
            ("time", converts && self.time.is_some()),
            ("seed", converts && self.seed.is_some()),
        ];
        match unused.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(format!("{sort} does not see `{field}`: leave it out")),
            None => Ok(()),
        }
    }

    /// A call about `object`, with the case's time and seed.
    pub fn call_about(&self, object: Arc<Object>) -> Result<Subject, String> {
        let now_ms = u64::try_from(self.time().as_millisecond()).map_err(|_| "time: it is before 1970")?;
        Ok(Subject::new(object, now_ms, Sha256::digest(self.seed.as_deref().unwrap_or_default()).into()))
    }

    pub fn time(&self) -> jiff::Timestamp {
        self.time.unwrap_or(DEFAULT_TIME)
    }
}

//! A recording as it is served and saved: JSON, with a version. A reader passes over fields that it
//! does not know, so that later hosts can add some.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tholepin_model::direct::ApiRequest;
use tholepin_model::document;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{FailedWrite, LastFailure, State};
use tholepin_model::object::{Key, Kind, Object, Query, Reference, Resource};
use tholepin_model::question::ApiQuestion;
use tholepin_model::spec::{API_VERSION, LogLevel, Spec};
use tholepin_model::webhook::{AdmissionType, Judgement, Request};

use crate::files::read_up_to;
use crate::queue::Cause;

/// The `kind` of a recording.
pub const KIND: &str = "Recording";
/// Room for the largest module, in base64, and for what a call can read.
const MAX_BYTES: usize = 1 << 30;

/// An object, with the part of its `managedFields` that the host had cached.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    /// As the plugin got it, to the order of its fields.
    pub object: Box<RawValue>,
    /// Our entries whole, and of the others what decides ownership.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managed_fields: Vec<Value>,
}

impl Kept {
    /// The object as the cache held it.
    pub fn to_object(&self, kind: &Kind) -> anyhow::Result<Arc<Object>> {
        let object = Object::parse_unnamed(kind, self.object.get())
            .and_then(|object| object.with_managed_fields(&self.managed_fields));
        object.map(Arc::new).with_context(|| format!("it holds a {kind} that is not well-formed"))
    }
}

/// What a read asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// One object, from the cache.
    Get(Key),
    /// One object, from the API server.
    GetLive(Key),
    /// The objects that match.
    List(Query),
}

/// One read, and its answer.
#[derive(Serialize, Deserialize)]
pub struct Read {
    /// The kind that was read.
    pub of: Kind,
    /// What was asked.
    pub question: Question,
    /// What was found.
    #[serde(default)]
    pub objects: Vec<Kept>,
    /// Why there was no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// What discovery said about a kind. With neither field, it was not installed.
#[derive(Serialize, Deserialize)]
pub struct Served {
    /// The kind.
    pub of: Kind,
    /// How it was served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<Resource>,
    /// Why it could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// One question to the API server, and its answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Asked {
    /// What was asked.
    pub question: ApiQuestion,
    /// Null if what it is about did not exist.
    #[serde(default)]
    pub answer: Value,
    /// Why there was no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// One HTTP request, and what came back.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exchange {
    /// The endpoint's name.
    pub endpoint: String,
    /// The method.
    pub method: String,
    /// The path, or the whole URL that the request named.
    pub path: String,
    /// The query's names and values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<(String, String)>,
    /// The reply's status, if one came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The reply's headers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    /// The reply's body, if it was kept and is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// The same, if it is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// Why no reply came, as the plugin was told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why the request ended the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

impl Exchange {
    /// The reply's body.
    pub fn bytes(&self) -> Vec<u8> {
        let binary = self.body_base64.as_ref().and_then(|text| BASE64_STANDARD.decode(text).ok());
        binary.or_else(|| self.body.clone().map(String::into_bytes)).unwrap_or_default()
    }
}

/// One request to the API server in direct mode, and its reply.
#[derive(Clone, Serialize, Deserialize)]
pub struct ApiExchange {
    /// The request. One about a Secret lacks its body.
    pub request: ApiRequest,
    /// The reply's HTTP status.
    #[serde(default)]
    pub status: u16,
    /// The reply's body.
    #[serde(default)]
    pub reply: Value,
    /// Why the request ended the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// A request to an admission webhook, and its answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Admitted {
    /// Which of the kind's webhooks was called.
    pub r#type: AdmissionType,
    /// What was asked, and by whom.
    pub request: Request,
    /// What the webhook decided. None if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
}

/// One reconcile, or one call of an admission webhook. Every secret in it is masked.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    /// The format's version.
    pub api_version: String,
    /// Always [`KIND`].
    pub kind: String,
    /// Its number in the host that made it.
    pub id: u64,
    /// The plugin's name.
    pub plugin: String,
    /// Its module's digest.
    pub digest: String,
    /// The parts of the plugin's spec that affect a call.
    pub spec: Spec,
    /// The call's time.
    pub time: jiff::Timestamp,
    /// The text whose SHA-256 seeded its random bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    /// Why it was called.
    pub causes: Vec<Cause>,
    /// The reconciled kind.
    pub of: Kind,
    /// The object's lifecycle state.
    pub state: State,
    /// The object.
    pub subject: Kept,
    /// The object as it was last reconciled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Kept>,
    /// Why its last reconcile had failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<LastFailure>,
    /// The writes of its last plan that had failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_writes: Vec<FailedWrite>,
    /// Generated names that were to be used again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsettled: Vec<Reference>,
    /// Fingerprints, in hex, of writes that were known to change nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    /// The kinds that it used.
    pub kinds: Vec<Served>,
    /// Its reads, and those of the checks of its plan, in order.
    pub reads: Vec<Read>,
    /// Its HTTP requests, in order.
    pub requests: Vec<Exchange>,
    /// Its questions to the API server, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Asked>,
    /// Its own requests to the API server, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api_requests: Vec<ApiExchange>,
    /// What it logged.
    pub log: Vec<(LogLevel, String)>,
    /// Its plan, as a test case spells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actions: Option<Value>,
    /// Why it gave no plan, or none that is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Failure>,
    /// The writes that the server took, in words.
    pub writes: Vec<String>,
    /// Why the reconcile failed, in the call or after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The plan met a newer object.
    #[serde(default)]
    pub conflict: bool,
    /// Set if it was a call of an admission webhook. `subject` and `previous` are then the request's objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admitted>,
    /// What it lacks for an exact replay.
    pub gaps: Vec<String>,
    /// The module, in base64. Only a saved recording has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
}

impl Recording {
    /// Reads a saved recording.
    pub fn open(path: &Path) -> anyhow::Result<Recording> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            api_version: String,
            kind: String,
        }
        const SAVE_ONE: &str = "save one with `tholepin explain KIND/NAME --save FILE`";
        let read = || {
            let text = document::decode_any_size(&read_up_to(path, MAX_BYTES)?)?;
            let version = match serde_json::from_str::<Header>(&text) {
                Ok(header) if header.kind == KIND => header.api_version,
                Err(error) if !error.is_data() => bail!("it is not a whole recording ({error}): {SAVE_ONE}"),
                _ => bail!("it is not a recording: {SAVE_ONE}"),
            };
            ensure!(
                version == API_VERSION,
                "its format is {version}, and this tholepin reads {API_VERSION}: use a newer one"
            );
            Ok(document::from_json(&text)?)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The object's kind, namespace and name. One that has no name yet goes by its `generateName`.
    pub fn title(&self) -> String {
        let Ok(object) = self.subject.to_object(&self.of) else { return self.of.to_string() };
        let prefix = object.key().name.is_empty().then(|| object.field("metadata.generateName"));
        format!("{} {}{}", self.of, object.key(), prefix.unwrap_or_default())
    }
}

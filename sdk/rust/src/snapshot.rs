//! What one reconcile sees. Only what is asked for is decoded.

use std::fmt::Display;
use std::panic::Location;
use std::time::{Duration, SystemTime};

use log::Level;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::action::ChildOptions;
use crate::config::NoConfig;
use crate::failure::{Failure, Result};
use crate::fetch::{Request, Response};
use crate::host::HostSnapshot;
use crate::json::{Header, decode, encode};
use crate::kind::{Kind, Reference};
use crate::mistakes::{Declared, Use};
use crate::object::decode_object;
use crate::pattern::Pattern;
use crate::query::Query;
use crate::question::{AccessReview, PodLogRequest, Token, TokenRequest};
use crate::state::State;

/// Why the last reconcile of an object failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LastFailure {
    /// One word in CamelCase, such as `WriteFailed`.
    pub reason: String,
    /// What went wrong.
    pub message: String,
    /// Whether the host waited for a change instead of retrying.
    pub permanent: bool,
    /// Failures in a row.
    pub attempts: u32,
    /// The HTTP status, if the API server refused a write.
    pub code: Option<u16>,
}

/// A write of the object's last plan that failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedWrite {
    /// Such as `child` or `evict`.
    pub action: String,
    /// The written object's group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// One word in CamelCase, such as `WriteFailed`.
    pub reason: String,
    /// What went wrong.
    pub message: String,
    /// The HTTP status, if the API server refused the write.
    pub code: Option<u16>,
}

impl FailedWrite {
    /// A reference to the written object.
    pub fn reference(&self) -> Reference {
        let kind = Kind::new(self.api_version.clone(), self.kind.clone());
        kind.named(&self.name).in_namespace(self.namespace.as_deref())
    }
}

/// The world as one reconcile sees it, with the operator's config as a `C`.
///
/// Whatever is read here, an absence included, brings another reconcile when it changes. A read
/// returns an error only if an object does not fit its type. One that the host cannot answer, or
/// that names an undeclared kind, ends the call.
///
/// A [`Webhook`](crate::Webhook) gets one too, which has no children, endpoints or questions.
pub struct Snapshot<C = NoConfig> {
    pub(crate) host: HostSnapshot,
    pub(crate) config: C,
    /// None unless a controller is called.
    pub(crate) declared: Option<Declared>,
}

impl<C> Snapshot<C> {
    #[track_caller]
    pub(crate) fn note_use<T>(&self, used: Use, kind: &Kind<T>) {
        let (api_version, name, place) = (kind.api_version(), kind.name(), Location::caller());
        if let Some(line) = self.declared.as_ref().and_then(|it| it.complaint(used, api_version, name, place))
        {
            self.host.log(Level::Warn, &line);
        }
    }

    /// The operator's config.
    pub fn config(&self) -> &C {
        &self.config
    }

    /// Where the object is in its life.
    pub fn state(&self) -> State {
        self.host.state()
    }

    /// The reconciled object again, as another type: `snapshot.object::<Value>()` has every field.
    pub fn object<T: DeserializeOwned>(&self) -> Result<T> {
        decode_object(&self.host.object())
    }

    /// The object as the last successful reconcile saw it. Only with
    /// [`Controller::previous`](crate::Controller::previous); none for a new object and after a restart.
    /// In a [`Webhook`](crate::Webhook), it is the stored object of an update.
    pub fn previous<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.host.previous().as_deref().map(decode_object).transpose()
    }

    /// The object's children of a kind, terminating ones included, by namespace and name.
    #[track_caller]
    pub fn children<T: DeserializeOwned>(&self, kind: Kind<T>) -> Result<Vec<T>> {
        self.note_use(Use::Owns, &kind);
        self.host.children(&kind.read_as()).iter().map(|text| decode_object(text)).collect()
    }

    /// The object's children of every kind that matches a pattern, by kind, namespace and name.
    pub fn children_matching<T: DeserializeOwned>(&self, pattern: Pattern) -> Result<Vec<T>> {
        self.host.children_matching(&pattern).iter().map(|text| decode_object(text)).collect()
    }

    /// The child of this name. Of several in different namespaces, the one beside its parent, or else the first.
    #[track_caller]
    pub fn child<T: DeserializeOwned>(&self, kind: Kind<T>, name: &str) -> Result<Option<T>> {
        self.note_use(Use::Owns, &kind);
        self.child_text(&kind.read_as(), name).as_deref().map(decode_object).transpose()
    }

    fn child_text(&self, kind: &Kind, name: &str) -> Option<String> {
        let mut namesakes = self.host.children(kind);
        namesakes.retain(|text| Header::of(text).metadata.name.as_deref() == Some(name));
        if namesakes.len() > 1 {
            let home = Header::of(&self.host.object()).metadata.namespace;
            namesakes.sort_by_cached_key(|text| Header::of(text).metadata.namespace != home);
        }
        namesakes.into_iter().next()
    }

    /// Whether the child that `wanted` names exists, and [`Plan::child`](crate::Plan::child) would change it.
    #[track_caller]
    pub fn outdated(&self, wanted: impl Serialize) -> bool {
        self.outdated_with(wanted, ChildOptions::default())
    }

    /// As [`outdated`](Self::outdated), for a child with another strategy.
    #[track_caller]
    pub fn outdated_with(&self, wanted: impl Serialize, options: impl Into<ChildOptions>) -> bool {
        self.host.outdated(&encode(&wanted), options.into())
    }

    /// One object of a declared kind, from the cache: `snapshot.get(ConfigMap::named("settings"))`.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, reference: Reference<T>) -> Result<Option<T>> {
        self.note_use(Use::Reads, reference.kind());
        self.host.get(&reference, false).as_deref().map(decode_object).transpose()
    }

    /// As [`get`](Self::get), but asks the API server.
    #[track_caller]
    pub fn get_live<T: DeserializeOwned>(&self, reference: Reference<T>) -> Result<Option<T>> {
        self.note_use(Use::Reads, reference.kind());
        self.host.get(&reference, true).as_deref().map(decode_object).transpose()
    }

    /// Objects of a declared kind, by namespace and name. Takes a [`Kind`] or a [`Query`].
    #[track_caller]
    pub fn list<T: DeserializeOwned>(&self, query: impl Into<Query<T>>) -> Result<Vec<T>> {
        let Query { kind, filter } = query.into();
        self.note_use(Use::Reads, &kind);
        self.host.list(&kind.read_as(), &filter).iter().map(|text| decode_object(text)).collect()
    }

    /// Why the last reconcile of this object failed, if it did.
    pub fn last_failure(&self) -> Option<LastFailure> {
        self.host.last_failure().map(|text| decode(&text).expect("the host's last failure is well formed"))
    }

    /// Each write of this object's last plan that failed. A change of the list brings another
    /// reconcile. It is empty after a restart of the host.
    pub fn failed_writes(&self) -> Vec<FailedWrite> {
        let read = |text: &String| decode(text).expect("the host's failed writes are well formed");
        self.host.failed_writes().iter().map(read).collect()
    }

    /// A new token of a ServiceAccount under [`Controller::tokens`](crate::Controller::tokens), or none
    /// if that does not exist. Ask only when the stored token is about to expire.
    pub fn token(&self, request: TokenRequest) -> Option<Token> {
        self.host.token(&request)
    }

    /// Asks whether someone may do something. It takes the `spec` of a SubjectAccessReview, typed or as
    /// JSON, and needs [`Controller::access_reviews`](crate::Controller::access_reviews).
    #[track_caller]
    pub fn review_access(&self, spec: impl Serialize) -> AccessReview {
        self.host.review_access(&encode(&spec))
    }

    /// The end of a container's log, or none if the pod does not exist or that container has not run.
    /// It needs [`Controller::pod_logs`](crate::Controller::pod_logs).
    pub fn pod_log(&self, request: PodLogRequest) -> Option<String> {
        self.host.pod_log(&request)
    }

    /// Sends a request to a declared endpoint, and waits for the reply, whatever its status.
    /// No reply is a transient failure. This is the one effect outside the plan.
    pub fn fetch(&self, endpoint: &str, request: Request) -> Result<Response> {
        self.host.fetch(endpoint, &request).map_err(Failure::transient)
    }

    /// [`fetch`](Self::fetch), [`Response::error_for_status`] and [`Response::json`] in one.
    pub fn fetch_json<T: DeserializeOwned>(&self, endpoint: &str, request: Request) -> Result<T> {
        let context = format!("{endpoint}: {} {}", request.method, request.address());
        let decoded = self.fetch(endpoint, request)?.error_for_status().and_then(|reply| reply.json());
        decoded.map_err(|failure| Failure { message: format!("{context}: {failure}"), ..failure })
    }

    /// The time of this call. It stands still. `SystemTime::now()` does not work in a module.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.host.now())
    }

    /// Cryptographically strong bytes, new for each call.
    pub fn random(&self, length: usize) -> Vec<u8> {
        self.host.random(length)
    }

    /// Writes a line to the host's log. So do `info!` and the other macros of the `log` crate.
    pub fn log(&self, level: Level, message: impl Display) {
        self.host.log(level, &message.to_string());
    }
}

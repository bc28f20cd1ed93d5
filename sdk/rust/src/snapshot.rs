//! What one reconcile sees. Only what is asked for is decoded.

use std::fmt::Display;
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
use crate::object::decode_object;
use crate::query::Query;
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

/// The world as one reconcile sees it, with the operator's config as a `C`.
///
/// Whatever is read here, an absence included, brings another reconcile when it changes. A read
/// returns an error only if an object does not fit its type. One that the host cannot answer, or
/// that names an undeclared kind, ends the call.
pub struct Snapshot<C = NoConfig> {
    pub(crate) host: HostSnapshot,
    pub(crate) config: C,
}

impl<C> Snapshot<C> {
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
    pub fn previous<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.host.previous().as_deref().map(decode_object).transpose()
    }

    /// The object's children of a kind, terminating ones included, by namespace and name.
    pub fn children<T: DeserializeOwned>(&self, kind: Kind<T>) -> Result<Vec<T>> {
        self.host.children(&kind.read_as()).iter().map(|text| decode_object(text)).collect()
    }

    /// The child of this name. Of several in different namespaces, the one beside its parent, or else the first.
    pub fn child<T: DeserializeOwned>(&self, kind: Kind<T>, name: &str) -> Result<Option<T>> {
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
    pub fn get<T: DeserializeOwned>(&self, reference: Reference<T>) -> Result<Option<T>> {
        self.host.get(&reference, false).as_deref().map(decode_object).transpose()
    }

    /// As [`get`](Self::get), but asks the API server.
    pub fn get_live<T: DeserializeOwned>(&self, reference: Reference<T>) -> Result<Option<T>> {
        self.host.get(&reference, true).as_deref().map(decode_object).transpose()
    }

    /// Objects of a declared kind, by namespace and name. Takes a [`Kind`] or a [`Query`].
    pub fn list<T: DeserializeOwned>(&self, query: impl Into<Query<T>>) -> Result<Vec<T>> {
        let Query { kind, filter } = query.into();
        self.host.list(&kind.read_as(), &filter).iter().map(|text| decode_object(text)).collect()
    }

    /// Why the last reconcile of this object failed, if it did.
    pub fn last_failure(&self) -> Option<LastFailure> {
        self.host.last_failure().map(|text| decode(&text).expect("the host's last failure is well formed"))
    }

    /// Sends a request to a declared endpoint, and waits for the reply, whatever its status.
    /// No reply is a transient failure. This is the one effect outside the plan.
    pub fn fetch(&self, endpoint: &str, request: Request) -> Result<Response> {
        self.host.fetch(endpoint, &request).map_err(Failure::transient)
    }

    /// [`fetch`](Self::fetch), [`Response::error_for_status`] and [`Response::json`] in one.
    pub fn fetch_json<T: DeserializeOwned>(&self, endpoint: &str, request: Request) -> Result<T> {
        let context = format!("{endpoint}: {} {}", request.method, request.path);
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

//! Everything that a call can observe. An implementation of [`Inputs`] supplies it from the live caches, a
//! test case or a recording. Nothing else reaches a plugin, so equal inputs give equal plans.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::crd::Crd;
use crate::failure::Failure;
use crate::manifest::{Access, Controller, Manifest};
use crate::names;
use crate::object::{Key, Kind, Object, Query, Reference, Resource};
use crate::spec::{Spec, TakeOver};

/// The source of a call's reads and requests. It ignores selectors, granted namespaces and ownership, which
/// [`crate::reads::Reads`] applies, and it is asked only about declared kinds.
#[async_trait]
pub trait Inputs: Send + Sync {
    /// What discovery says about `kind`, or none if it is optional and does not exist.
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure>;

    /// One object, from the cache or, if `live`, whole and from the API server.
    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Result<Option<Arc<Object>>, Failure>;

    /// The objects that match, in any order.
    async fn list(&self, kind: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure>;

    /// An endpoint's reply. The inner error is the plugin's to handle; the outer one ends the call.
    async fn fetch(&self, request: Request) -> Result<Result<Response, String>, Failure>;
}

/// An HTTP request, checked and not yet sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The endpoint's name.
    pub endpoint: String,
    /// In upper case.
    pub method: String,
    /// Starts with `/`, is percent-encoded, and cannot escape the base URL.
    pub path: String,
    /// Names and values, not encoded.
    pub query: Vec<(String, String)>,
    /// The plugin's own headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// An HTTP reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Names in lower case, with their values.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

/// One time and one stream of random bytes. Clones share the stream.
#[derive(Clone)]
pub struct Entropy {
    now_ms: u64,
    stream: Arc<Mutex<ChaCha20Rng>>,
}

impl Entropy {
    /// The clock at `now_ms`, and the stream that `seed` starts.
    pub fn new(now_ms: u64, seed: [u8; 32]) -> Self {
        Entropy { now_ms, stream: Arc::new(Mutex::new(ChaCha20Rng::from_seed(seed))) }
    }

    /// Milliseconds since 1970.
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// The stream's next bytes.
    pub fn fill(&self, bytes: &mut [u8]) {
        self.stream.lock().fill_bytes(bytes);
    }
}

/// The lifecycle state of the reconciled object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It exists and is selected.
    #[default]
    Live,
    /// It is being deleted.
    Deleting,
    /// It no longer matches the selectors.
    Unselected,
    /// It was deleted.
    Gone,
}

impl State {
    /// The state as the WIT spells it.
    pub fn name(self) -> &'static str {
        match self {
            State::Live => "live",
            State::Deleting => "deleting",
            State::Unselected => "unselected",
            State::Gone => "gone",
        }
    }
}

/// Why the last reconcile of an object failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LastFailure {
    /// One word in CamelCase.
    pub reason: String,
    /// What failed.
    pub message: String,
    /// Whether the failure was permanent, and so not retried until something changed.
    #[serde(default)]
    pub permanent: bool,
    /// Failures in a row.
    #[serde(default)]
    pub attempts: u32,
    /// The API server's status code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<u16>,
}

impl LastFailure {
    /// `failure`, as the last of `attempts` in a row.
    pub fn new(failure: &Failure, attempts: u32) -> Self {
        let Failure { reason, message, permanent, code, .. } = failure.clone();
        LastFailure { reason, message, permanent, attempts, code }
    }
}

/// Fingerprints of writes and the server's answers to them, for values that the server rewrites.
pub type NoopFingerprints = HashSet<u64>;

/// What one call is about, and what the host remembers of that object.
#[derive(Clone)]
pub struct Subject {
    /// The object.
    pub object: Arc<Object>,
    /// The object's lifecycle state.
    pub state: State,
    /// The object as it was last reconciled.
    pub previous: Option<Arc<Object>>,
    /// Why its last reconcile failed.
    pub last_failure: Option<LastFailure>,
    /// The call's time, in milliseconds since 1970.
    pub now_ms: u64,
    /// The seed of the call's random bytes.
    pub seed: [u8; 32],
    /// Generated names whose create may or may not have happened.
    pub unsettled: Vec<Reference>,
    /// Writes that are known to change nothing, although the object differs from them.
    pub noop_fingerprints: NoopFingerprints,
}

impl Subject {
    /// A live object that the host knows nothing more about.
    pub fn new(object: Arc<Object>, now_ms: u64, seed: [u8; 32]) -> Self {
        Subject {
            object,
            state: State::Live,
            previous: None,
            last_failure: None,
            now_ms,
            seed,
            unsettled: Vec::new(),
            noop_fingerprints: NoopFingerprints::new(),
        }
    }
}

/// The settings of one controller of one plugin version, which are the same for all of its calls.
#[derive(Debug)]
pub struct ControllerConfig {
    /// The plugin's name.
    pub plugin: String,
    /// The plugin's field manager.
    pub manager: String,
    /// The controller's place in the manifest.
    pub index: usize,
    /// What the manifest says of it.
    pub controller: Controller,
    /// Each kind that it declares, its own first.
    pub accesses: Vec<Access>,
    /// The endpoints that the manifest names.
    pub endpoints: Vec<String>,
    /// The operator's config.
    pub plugin_config: String,
    /// The granted namespaces. None for all.
    pub namespaces: Option<BTreeSet<String>>,
    /// The field managers and finalizers of the controller that it replaces.
    pub take_over: TakeOver,
    /// The plugins whose field managers `take_over` names: the earlier names of this one.
    pub former_plugins: Vec<String>,
    /// Whether the plugin brings the CRD of the kind that it reconciles.
    pub defines_kind: bool,
}

impl ControllerConfig {
    /// One for each controller of `manifest`.
    pub fn all(plugin: &str, manifest: &Manifest, spec: &Spec) -> Vec<Arc<ControllerConfig>> {
        let defined: Vec<Resource> =
            manifest.definitions().iter().flatten().flat_map(Crd::resources).collect();
        let former =
            spec.take_over.field_managers.iter().filter_map(|name| name.strip_prefix(names::MANAGER_PREFIX));
        let former: Vec<String> =
            former.filter(|name| names::is_dns_label(name) && *name != plugin).map(str::to_owned).collect();
        let config = |(index, controller): (usize, &Controller)| ControllerConfig {
            plugin: plugin.to_owned(),
            manager: names::manager(plugin),
            index,
            controller: controller.clone(),
            accesses: controller.accesses(),
            endpoints: manifest.endpoints.iter().map(|endpoint| endpoint.name.clone()).collect(),
            plugin_config: spec.config_json(),
            namespaces: spec.namespaces.as_ref().map(|names| names.iter().cloned().collect()),
            take_over: spec.take_over.clone(),
            former_plugins: former.clone(),
            defines_kind: defined.iter().any(|resource| resource.kind == controller.accesses()[0].kind),
        };
        manifest.controllers.iter().enumerate().map(config).map(Arc::new).collect()
    }

    /// The kind that it reconciles.
    pub fn kind(&self) -> &Kind {
        &self.accesses[0].kind
    }

    /// What it declares about `kind`.
    pub fn access(&self, kind: &Kind) -> Option<&Access> {
        self.accesses.iter().find(|access| access.kind == *kind)
    }

    /// Whether the object lies within the granted namespaces. A Namespace lies in itself.
    pub fn grants(&self, kind: &Kind, key: &Key) -> bool {
        let namespace = if kind.is_core("Namespace") { Some(&*key.name) } else { key.namespace() };
        self.namespaces.as_ref().zip(namespace).is_none_or(|(granted, namespace)| granted.contains(namespace))
    }
}

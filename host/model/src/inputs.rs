//! Everything that a call can observe. An implementation of [`Inputs`] supplies it from the live caches, a
//! test case or a recording. Nothing else reaches a plugin, so equal inputs give equal plans.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::crd::Crd;
use crate::direct::request::{ApiReply, ApiRequest};
use crate::failure::Failure;
use crate::manifest::{Access, Controller, Manifest, Parents};
use crate::metric::Metric;
use crate::object::{Key, Kind, Object, Query, Reference, Resource};
use crate::pattern::Pattern;
use crate::question::ApiQuestion;
use crate::spec::{Spec, TakeOver};
use crate::webhook::Admission;
use crate::{names, text};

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

    /// The API server's answer to a question.
    async fn ask(&self, question: &ApiQuestion) -> Result<serde_json::Value, Failure>;

    /// As [`Inputs::resource`], but for any kind, and it starts no watch.
    async fn discover(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        self.resource(kind)
    }

    /// Returns once the cache of `kind` has synced. A call that has written cannot simply be made again then.
    async fn await_cache(&self, _kind: &Kind) {}

    /// The API server's reply to a request that has been checked.
    async fn request(&self, _resource: &Arc<Resource>, request: &ApiRequest) -> Result<ApiReply, Failure> {
        Err(Failure::invalid_read(format!(
            "cannot {request}: a test case has no API server, which direct mode needs: use `tholepin dev` or `tholepin plan`"
        )))
    }

    /// Takes note of the values that a cached object has under an index.
    fn note_index(&self, _index: &str, _object: &Arc<Object>, _values: &[String]) {}
}

/// An HTTP request, checked and not yet sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The endpoint's name.
    pub endpoint: String,
    /// In upper case.
    pub method: String,
    /// Starts with `/`, is percent-encoded, and cannot escape the base URL. Or else it is a whole URL.
    pub path: String,
    /// Names and values, not encoded.
    pub query: Vec<(String, String)>,
    /// The plugin's own headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Request {
    /// The whole URL, if the request names one.
    pub fn url(&self) -> Option<&str> {
        Some(self.path.as_str()).filter(|path| !path.starts_with('/'))
    }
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

/// A write of an object's last plan that failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FailedWrite {
    action: String,
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    reason: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<u16>,
}

impl FailedWrite {
    /// The most that are kept for one object.
    pub const MOST: usize = 1000;

    /// The write of `action` to the object at `key`, which ended in `failure`.
    pub fn new(action: &str, kind: &Kind, key: &Key, failure: &Failure) -> Self {
        let short = |text: &str| text::shorten(text, 512).into_owned();
        FailedWrite {
            action: action.to_owned(),
            api_version: short(&kind.api_version),
            kind: short(&kind.kind),
            namespace: key.namespace().map(short),
            name: short(&key.name),
            reason: failure.reason.clone(),
            message: short(failure.cause()),
            code: failure.code,
        }
    }

    /// The message, so that secrets in it can be masked.
    pub fn message_mut(&mut self) -> &mut String {
        &mut self.message
    }

    /// Whether both are about the same write and have the same reason and code. Messages can differ on
    /// each try.
    pub fn is_like(&self, other: &FailedWrite) -> bool {
        *self == FailedWrite { message: self.message.clone(), ..other.clone() }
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
    /// The writes of its last plan that failed.
    pub failed_writes: Vec<FailedWrite>,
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
            failed_writes: Vec::new(),
            now_ms,
            seed,
            unsettled: Vec::new(),
            noop_fingerprints: NoopFingerprints::new(),
        }
    }
}

/// The settings of one controller of one plugin version, which are the same for all of its calls.
#[derive(Clone, Debug)]
pub struct ControllerConfig {
    /// The plugin's name.
    pub plugin: String,
    /// The plugin's field manager.
    pub manager: String,
    /// The controller's place in the manifest.
    pub index: usize,
    /// What the manifest says of it.
    pub controller: Controller,
    /// Set if this stands for an admission webhook. `index` is then its place in the manifest's `admission`.
    pub admission: Option<Admission>,
    /// Each kind that it names, its own first.
    pub accesses: Vec<Access>,
    /// Its patterns under `owns`, `reads` and `writes`.
    pub patterns: Vec<(Pattern, Access)>,
    /// The operator's `spec.kinds`.
    pub allowed_kinds: Option<Arc<[Pattern]>>,
    /// The metrics that the manifest declares.
    pub metrics: Arc<[Metric]>,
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
    /// What all the controllers and webhooks of a plugin have in common.
    fn shared(plugin: &str, manifest: &Manifest, spec: &Spec) -> ControllerConfig {
        ControllerConfig {
            plugin: plugin.to_owned(),
            manager: names::manager(plugin),
            index: 0,
            controller: Controller::default(),
            admission: None,
            accesses: Vec::new(),
            patterns: Vec::new(),
            allowed_kinds: spec.kinds.clone().map(Arc::from),
            metrics: Arc::from(&*manifest.metrics),
            endpoints: Vec::new(),
            plugin_config: spec.config_json(),
            namespaces: spec.namespaces.as_ref().map(|names| names.iter().cloned().collect()),
            take_over: spec.take_over.clone(),
            former_plugins: spec.take_over.former_plugins(plugin),
            defines_kind: false,
        }
    }

    /// One for each controller of `manifest`. One with a pattern under `for` runs only through
    /// [`ControllerConfig::for_kind`].
    pub fn all(plugin: &str, manifest: &Manifest, spec: &Spec) -> Vec<Arc<ControllerConfig>> {
        let defined: Vec<Resource> =
            manifest.definitions().iter().flatten().flat_map(Crd::resources).collect();
        let shared = ControllerConfig::shared(plugin, manifest, spec);
        let config = |(index, controller): (usize, &Controller)| ControllerConfig {
            index,
            controller: controller.clone(),
            patterns: controller.patterns(),
            endpoints: manifest.endpoints.iter().map(|endpoint| endpoint.name.clone()).collect(),
            defines_kind: defined.iter().any(|resource| resource.kind == controller.parents.kind()),
            ..shared.clone()
        };
        let configs = manifest.controllers.iter().enumerate().map(config);
        configs.map(|config| config.reconciling(&config.controller.parents.kind())).collect()
    }

    /// One for each admission webhook of `manifest`. Such a call reads as a controller that only has `reads`.
    pub fn of_admission(plugin: &str, manifest: &Manifest, spec: &Spec) -> Vec<Arc<ControllerConfig>> {
        if manifest.admission.is_empty() {
            return Vec::new();
        }
        let defined: Vec<Kind> = manifest.definitions().iter().flatten().flat_map(Crd::kinds).collect();
        let shared = ControllerConfig::shared(plugin, manifest, spec);
        let config = |(index, admission): (usize, &Admission)| ControllerConfig {
            index,
            controller: Controller {
                parents: Parents::of(admission.kind()),
                previous: true,
                ..Controller::default()
            },
            admission: Some(admission.clone()),
            accesses: admission.accesses(),
            defines_kind: defined.contains(&admission.kind()),
            ..shared.clone()
        };
        manifest.admission.iter().enumerate().map(config).map(Arc::new).collect()
    }

    fn reconciling(&self, kind: &Kind) -> Arc<ControllerConfig> {
        let mut accesses = self.controller.accesses_for(kind.clone());
        for access in &mut accesses {
            if let Some(more) = self.access_by_pattern(&access.kind) {
                access.widen(Access { cache: access.cache, ..more });
            }
        }
        Arc::new(ControllerConfig { accesses, ..self.clone() })
    }

    /// The controller among `all` that reconciles `kind`. One that names it comes before any pattern.
    pub fn for_kind(all: &[Arc<ControllerConfig>], kind: &Kind) -> Option<Arc<ControllerConfig>> {
        let mut named = all.iter().filter(|config| config.controller.parents.pattern().is_none());
        if let Some(config) = named.find(|config| config.kind().same_objects(kind)) {
            return (config.kind() == kind).then(|| config.clone());
        }
        let matches = |config: &&Arc<ControllerConfig>| {
            config.controller.parents.pattern().is_some_and(|pattern| config.matches(&pattern, kind))
        };
        all.iter().find(matches).map(|config| config.reconciling(kind))
    }

    /// Whether one of the plugin's patterns stands for `kind`, as far as the operator lets it.
    pub fn matches(&self, pattern: &Pattern, kind: &Kind) -> bool {
        pattern.matches(kind)
            && self
                .allowed_kinds
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|allowed| allowed.matches(kind)))
    }

    fn access_by_pattern(&self, kind: &Kind) -> Option<Access> {
        let mut matching = self.patterns.iter().filter(|(pattern, _)| self.matches(pattern, kind));
        let mut access = Access { kind: kind.clone(), ..matching.next()?.1.clone() };
        matching.for_each(|(_, more)| access.widen(more.clone()));
        Some(access)
    }

    /// Whether its calls may use the interface `direct`.
    pub fn reads_directly(&self) -> bool {
        self.controller.is_direct() || self.admission.is_some()
    }

    /// Whether a pattern is under `owns`.
    pub fn owns_by_pattern(&self) -> bool {
        self.patterns.iter().any(|(_, access)| access.owned)
    }

    /// What to do so that the plugin may use `kind` as an entry of `list` would let it.
    pub fn how_to_declare(&self, kind: &Kind, list: &str) -> String {
        let is_narrowed =
            |(pattern, _): &(Pattern, Access)| pattern.matches(kind) && !self.matches(pattern, kind);
        match self.patterns.iter().any(is_narrowed) {
            true => format!("add {{group: {:?}, kind: {kind}}} to spec.kinds in its Plugin", kind.group()),
            false if self.controller.is_direct() => format!(
                "add {} to {list:?} in its manifest, which a controller-runtime plugin makes from its RBAC and Kinds",
                kind.as_entry()
            ),
            false => format!("add {} to {list:?} in its manifest", kind.as_entry()),
        }
    }

    /// The kind that it reconciles.
    pub fn kind(&self) -> &Kind {
        &self.accesses[0].kind
    }

    /// What it declares about `kind`.
    pub fn access(&self, kind: &Kind) -> Option<Cow<'_, Access>> {
        let named = self.accesses.iter().find(|access| access.kind == *kind);
        named.map(Cow::Borrowed).or_else(|| self.access_by_pattern(kind).map(Cow::Owned))
    }

    /// Whether the object lies within the granted namespaces. A Namespace lies in itself.
    pub fn grants(&self, kind: &Kind, key: &Key) -> bool {
        let namespace = if kind.is_core("Namespace") { Some(&*key.name) } else { key.namespace() };
        self.namespaces.as_ref().zip(namespace).is_none_or(|(granted, namespace)| granted.contains(namespace))
    }
}

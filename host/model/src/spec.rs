//! What the operator writes: the `Plugin`, one schema for a file and for a cluster object.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::manifest::is_default;
use crate::pattern::Pattern;
use crate::units::{Size, Span};
use crate::{document, names};

/// The API version of a `Plugin`.
pub const API_VERSION: &str = "tholepin.dev/v1alpha1";

/// Reads a key with nothing after it, as is left when its entries are commented out, as unset.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A `Plugin` document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plugin {
    /// Always [`API_VERSION`].
    pub api_version: String,
    /// Always `Plugin`.
    pub kind: String,
    /// Its name.
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: Metadata,
    /// How it runs.
    #[serde(default, deserialize_with = "or_default")]
    pub spec: Spec,
    /// Present when the file was saved from a cluster, and not used.
    #[serde(default, skip_serializing)]
    status: Option<Value>,
}

/// A `Plugin`'s metadata. Beside what is used, it takes what a cluster adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Metadata {
    /// A DNS label. In a file, the default is the file's name.
    pub name: String,
    /// Its labels.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing)]
    uid: Option<Value>,
    #[serde(skip_serializing)]
    resource_version: Option<Value>,
    #[serde(skip_serializing)]
    generation: Option<Value>,
    #[serde(skip_serializing)]
    creation_timestamp: Option<Value>,
    #[serde(skip_serializing)]
    finalizers: Option<Value>,
    #[serde(skip_serializing)]
    managed_fields: Option<Value>,
}

/// How a plugin runs. What is at its default is not serialised, so a later field changes no hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// Where the module is. In a file, the default is `NAME.wasm` beside it.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub module: ModuleSource,
    /// Passed to the plugin.
    #[serde(skip_serializing_if = "is_default")]
    pub config: Option<Value>,
    /// The namespaces that it is granted. None for all.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Option<Vec<String>>,
    /// The kinds that its patterns may stand for. None for all.
    #[serde(skip_serializing_if = "is_default")]
    pub kinds: Option<Vec<Pattern>>,
    /// The ServiceAccount whose RBAC permissions the plugin has. None for the host's.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account: Option<Named>,
    /// What to do with the CRDs that it brings.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub crds: CrdPolicy,
    /// The HTTP endpoints that its manifest names.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub endpoints: BTreeMap<String, Endpoint>,
    /// Its resource limits.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub limits: Limits,
    /// When a new version is held.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub rollout: Rollout,
    /// The field managers and finalizers of the controller that it replaces.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub take_over: TakeOver,
    /// How its admission webhooks are registered.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub webhooks: Webhooks,
    /// The least level of its lines that reach the log.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub log_level: LogLevel,
    /// Reconcile nothing for now.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub suspend: bool,
}

/// Where a module is: one of `file` and `oci`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ModuleSource {
    /// A path, from the folder of the `Plugin` file.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// A reference in a registry, by tag or digest.
    #[serde(skip_serializing_if = "is_default")]
    pub oci: Option<String>,
    /// A Secret of type `kubernetes.io/dockerconfigjson`.
    #[serde(skip_serializing_if = "is_default")]
    pub pull_secret: Option<Named>,
    /// The registry's private CA certificate, as PEM.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<Source>,
    /// Talk to the registry without TLS.
    #[serde(skip_serializing_if = "is_default")]
    pub plain_http: bool,
    /// Whose signature the module must have.
    #[serde(skip_serializing_if = "is_default")]
    pub verify: Option<Verify>,
}

impl ModuleSource {
    /// The keys under `verify`.
    pub fn keys(&self) -> &[Source] {
        self.verify.as_ref().map_or(&[], |verify| &verify.keys)
    }
}

/// Whose signature a module must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// Cosign public keys, as PEM. A signature by one of them is enough.
    pub keys: Vec<Source>,
}

/// A namespaced object of a known kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// What to do with the CRDs that a plugin brings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CrdPolicy {
    /// Install those that are absent, and update those that this plugin installed.
    #[default]
    Update,
    /// Only install those that are absent.
    Create,
    /// Touch none.
    Skip,
}

/// An HTTP endpoint's address and credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Endpoint {
    /// The base URL, which a request with a path cannot leave. It may be empty if there is an `allow`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: String,
    /// Patterns for the URLs that a request may name.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub allow: Vec<String>,
    /// Headers that the host adds and the plugin never sees.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub headers: BTreeMap<String, Source>,
    /// A private CA certificate, as PEM.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca: Option<Source>,
    /// Requests beside GET and HEAD that change nothing, such as `POST /v1/auth/*/login`.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub safe: Vec<String>,
    /// The longest that one request may take. Default: 5s.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// The largest reply. Default: 8Mi.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_response_size: Option<Size>,
}

/// Where a credential or a certificate comes from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Source {
    /// This text.
    Value(String),
    /// A file of the host's, read again when it changes.
    File(String),
    /// A variable of the host's environment.
    Env(String),
    /// A key of a Secret.
    SecretKeyRef {
        /// The Secret's namespace.
        namespace: String,
        /// The Secret's name.
        name: String,
        /// The key under its `data`.
        key: String,
    },
    /// A token of the plugin's ServiceAccount.
    ServiceAccountToken {
        /// The service that the token is for.
        audience: String,
    },
}

impl Source {
    /// Whether it is a token of the plugin's ServiceAccount.
    pub fn is_token(&self) -> bool {
        matches!(self, Source::ServiceAccountToken { .. })
    }
}

/// Says where the value is, never what it is.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::Value(_) => f.write_str("the given value"),
            Source::File(path) => write!(f, "the file {path}"),
            Source::Env(name) => write!(f, "the environment variable {name}"),
            Source::SecretKeyRef { namespace, name, key } => {
                write!(f, "key {key} of Secret {namespace}/{name}")
            }
            Source::ServiceAccountToken { audience } => write!(f, "a ServiceAccount token for {audience:?}"),
        }
    }
}

/// A plugin's resource limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// Memory of one call.
    pub memory: Size,
    /// Time of one call, its reads and requests included.
    pub timeout: Span,
    /// Reconciles at once.
    pub workers: u32,
    /// Writes to the API server.
    pub writes_per_second: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            memory: Size(128 << 20),
            timeout: Span(Duration::from_secs(10)),
            workers: 4,
            writes_per_second: 500,
        }
    }
}

/// When a new version is held back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// The most deletes allowed beyond those of the running version.
    #[serde(skip_serializing_if = "is_default")]
    pub max_deletes: u64,
    /// The most changes allowed beyond those of the running version. None for no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max_changes: Option<u64>,
    /// Lets exactly one module and spec through.
    #[serde(skip_serializing_if = "is_default")]
    pub approve: Option<String>,
    /// Tries a version that has passed the gate on some of the objects first.
    #[serde(skip_serializing_if = "is_default")]
    pub canary: Option<Canary>,
}

/// How a new version is tried before it takes every object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    /// Its share of the objects.
    pub percent: u8,
    /// How long it must run on those.
    pub duration: Span,
}

/// The field managers and finalizers of the controller that a plugin replaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TakeOver {
    /// Their children and fields become the plugin's.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub field_managers: Vec<String>,
    /// These are replaced by the plugin's.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "or_default")]
    pub finalizers: Vec<String>,
}

impl TakeOver {
    /// The plugins whose field managers it names: the earlier names of `plugin`.
    pub fn former_plugins(&self, plugin: &str) -> Vec<String> {
        let former = self.field_managers.iter().filter_map(|name| name.strip_prefix(names::MANAGER_PREFIX));
        former.filter(|name| names::is_plugin_name(name) && *name != plugin).map(str::to_owned).collect()
    }
}

/// How a plugin's admission webhooks are registered.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhooks {
    /// False withdraws them.
    pub admission: bool,
    /// None for `Fail` on the CRDs that the plugin brings, and `Ignore` on other kinds.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_policy: Option<FailurePolicy>,
    /// How long the API server waits for an answer.
    pub timeout_seconds: u32,
}

impl Default for Webhooks {
    fn default() -> Self {
        Webhooks { admission: true, failure_policy: None, timeout_seconds: 10 }
    }
}

impl Webhooks {
    /// How long the host works on a request, so that its answer comes before the API server gives up.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into()) * 4 / 5
    }
}

/// What the API server does with a request when its webhook fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailurePolicy {
    /// It refuses the request.
    Fail,
    /// It goes on without the webhook.
    Ignore,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LogLevel {
    /// For the author.
    Debug,
    /// What happened.
    #[default]
    Info,
    /// What may need a look.
    Warn,
    /// What went wrong.
    Error,
}

/// Refuses a name that cannot be part of a finalizer and a field manager.
pub fn check_name(name: &str) -> Result<(), String> {
    if names::is_dns_label(name) {
        return Ok(());
    }
    Err(format!("{name:?} cannot name a plugin: use at most 63 lower-case letters, digits and dashes"))
}

/// As [`check_name`], but it also takes the `NAMESPACE.NAME` of a `NamespacedPlugin`.
pub fn check_running_name(name: &str) -> Result<(), String> {
    match names::tenant_of(name) {
        None => check_name(name),
        Some(_) if names::is_plugin_name(name) => Ok(()),
        Some(_) => Err(format!(
            "{name:?} cannot name a plugin: NAMESPACE.NAME must have at most 63 characters, and each part only lower-case letters, digits and dashes"
        )),
    }
}

impl Plugin {
    /// Every `Plugin` in a file, checked. One without a name gets `default_name`.
    pub fn parse_file(bytes: &[u8], default_name: &str) -> Result<Vec<Plugin>, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            api_version: Option<String>,
            kind: Option<String>,
        }
        // The kind comes first: another kind's fields would only give a puzzling error.
        for Header { api_version, kind } in document::from_yaml(bytes).map_err(|error| error.0)? {
            if api_version.as_deref() != Some(API_VERSION) || kind.as_deref() != Some("Plugin") {
                return Err(format!(
                    "each document must have `apiVersion: {API_VERSION}` and `kind: Plugin`"
                ));
            }
        }
        let mut plugins: Vec<Plugin> = document::from_yaml(bytes).map_err(|error| error.0)?;
        for plugin in &mut plugins {
            if plugin.metadata.name.is_empty() {
                plugin.metadata.name = default_name.to_owned();
            }
            check_name(&plugin.metadata.name)?;
            plugin.spec.check()?;
        }
        Ok(plugins)
    }
}

impl Spec {
    /// The config as the plugin gets it.
    pub fn config_json(&self) -> String {
        self.config.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string)
    }

    /// Every credential, certificate and key that it points to.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let of_endpoints =
            self.endpoints.values().flat_map(|endpoint| endpoint.headers.values().chain(&endpoint.ca));
        of_endpoints.chain(&self.module.ca).chain(self.module.keys())
    }

    fn check_endpoint(&self, endpoint: &Endpoint) -> Result<(), &'static str> {
        let no_audience = Source::ServiceAccountToken { audience: String::new() };
        let rules = [
            (
                !endpoint.url.is_empty() || !endpoint.allow.is_empty(),
                "missing field `url`: give that, or `allow`",
            ),
            (
                !endpoint.url.is_empty() || endpoint.headers.is_empty(),
                "headers go only to `url`: give one, or remove them",
            ),
            (!endpoint.ca.as_ref().is_some_and(Source::is_token), "ca cannot be a serviceAccountToken"),
            (
                endpoint.headers.values().all(|source| *source != no_audience),
                "a serviceAccountToken needs an audience",
            ),
            (
                self.service_account.is_some() || !endpoint.headers.values().any(Source::is_token),
                "a serviceAccountToken is for the plugin's own ServiceAccount: set spec.serviceAccount",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule))
    }

    /// Refuses values that cannot work.
    pub fn check(&self) -> Result<(), String> {
        let Limits { memory, timeout, workers, writes_per_second } = self.limits;
        let module = &self.module;
        let registry_settings = module.pull_secret.is_some() || module.ca.is_some() || module.plain_http;
        let rules = [
            (module.file.is_none() || module.oci.is_none(), "spec.module has both file and oci: keep one"),
            (
                module.oci.is_some() || !registry_settings,
                "spec.module has pullSecret, ca or plainHttp, but no oci",
            ),
            (
                self.namespaces != Some(Vec::new()),
                "spec.namespaces is empty: name some, or leave it out for all",
            ),
            (
                !module.ca.as_ref().is_some_and(Source::is_token),
                "spec.module.ca cannot be a serviceAccountToken",
            ),
            (
                module.verify.is_none() || !module.keys().is_empty(),
                "spec.module.verify.keys is empty: give a key, or leave verify out",
            ),
            (
                !module.keys().iter().any(Source::is_token),
                "spec.module.verify.keys cannot be a serviceAccountToken",
            ),
            (
                self.rollout.canary.is_none_or(|canary| (1..=99).contains(&canary.percent)),
                "spec.rollout.canary.percent must be from 1 to 99",
            ),
            (
                self.rollout
                    .canary
                    .is_none_or(|canary| (1..=7 * 24 * 3600).contains(&canary.duration.0.as_secs())),
                "spec.rollout.canary.duration must be from 1s to 168h",
            ),
            (self.kinds != Some(Vec::new()), "spec.kinds is empty: name some, or leave it out for all"),
            ((1 << 20..=4 << 30).contains(&memory.0), "spec.limits.memory must be from 1Mi to 4Gi"),
            ((1..=3_600_000).contains(&timeout.0.as_millis()), "spec.limits.timeout must be from 1ms to 1h"),
            ((1..=256).contains(&workers), "spec.limits.workers must be from 1 to 256"),
            (writes_per_second > 0, "spec.limits.writesPerSecond must be at least 1"),
            (
                (1..=30).contains(&self.webhooks.timeout_seconds),
                "spec.webhooks.timeoutSeconds must be from 1 to 30",
            ),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err((*rule).to_owned());
        }
        if let Some(name) = self.namespaces.iter().flatten().find(|name| !names::is_dns_label(name)) {
            return Err(format!("spec.namespaces: {name:?} cannot name a namespace"));
        }
        for (index, pattern) in self.kinds.iter().flatten().enumerate() {
            pattern.check().map_err(|cause| format!("spec.kinds[{index}]: {cause}"))?;
        }
        for (name, endpoint) in &self.endpoints {
            self.check_endpoint(endpoint).map_err(|cause| format!("spec.endpoints.{name}: {cause}"))?;
        }
        for (field, named) in
            [("serviceAccount", &self.service_account), ("module.pullSecret", &module.pull_secret)]
        {
            let wrong = |named: &Named| {
                !names::is_dns_label(&named.namespace) || !names::is_dns_subdomain(&named.name)
            };
            if named.as_ref().is_some_and(wrong) {
                return Err(format!("spec.{field} must have a namespace and a name that Kubernetes allows"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(spec: &str) -> Result<Plugin, String> {
        let text = format!("apiVersion: {API_VERSION}\nkind: Plugin\nspec:\n{spec}");
        Plugin::parse_file(text.as_bytes(), "from-file").map(|mut plugins| plugins.remove(0))
    }

    #[test]
    fn keys_with_nothing_after_them_are_at_their_defaults() {
        let plugin = parse("  limits:\n  config:\n  endpoints:\n").unwrap();
        assert_eq!((plugin.metadata.name.as_str(), &plugin.spec), ("from-file", &Spec::default()));
        assert_eq!(serde_json::to_string(&plugin.spec).unwrap(), "{}");
    }

    #[test]
    fn a_misspelt_field_is_refused_with_its_line() {
        let error = parse("  limits:\n    memroy: 64Mi\n").unwrap_err();
        assert_eq!(error, "line 5: unknown field `memroy`: did you mean `memory`?");
    }

    #[test]
    fn an_empty_grant_is_not_taken_for_all_namespaces() {
        assert!(parse("  namespaces: []\n").unwrap_err().contains("spec.namespaces is empty"));
    }

    #[test]
    fn a_spec_survives_json_and_hides_its_credentials_from_debug() {
        let spec = parse("  endpoints:\n    a: {url: 'http://a', headers: {X-Token: {value: hunter2}}}\n")
            .unwrap()
            .spec;
        assert_eq!(serde_json::from_str::<Spec>(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
        assert!(!format!("{spec:?}").contains("hunter2"));
    }
}

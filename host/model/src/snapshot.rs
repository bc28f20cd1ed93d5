//! The host's side of the WIT `snapshot`: JSON in, JSON out. An error ends the call, so that a
//! plugin cannot take a read that failed for an absence.

mod direct;

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::inputs::{Entropy, Request, Response};
use crate::manifest::{Access, Cache};
use crate::object::{FieldSelector, IndexMatch, Key, Kind, Object, Query, Reference, Resource, Selector};
use crate::pattern::KindOrPattern;
use crate::plan::{ChildOptions, NameGenerator};
use crate::question::{ApiQuestion, LogRequest, TokenRequest};
use crate::reads::{Place, Reads};
use crate::{built_in, document, names, plan, text};

/// The most bytes of objects and replies that one call can read.
pub const MAX_BYTES_READ: usize = 512 << 20;
/// The most reads and requests of one call.
pub const MAX_READS: usize = 50_000;
/// The largest body of a request.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;
/// The largest kind, reference, request head or set of options.
const MAX_ARGUMENT_BYTES: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GetOptions {
    live: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ListOptions {
    namespace: Option<String>,
    all_namespaces: bool,
    labels: Selector,
    fields: FieldSelector,
    index: Option<IndexMatch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestHead {
    path: Option<String>,
    url: Option<String>,
    method: Option<String>,
    #[serde(default)]
    query: Vec<(String, String)>,
    #[serde(default)]
    headers: Vec<(String, String)>,
}

fn argument<T: DeserializeOwned>(method: &str, json: &str) -> Result<T, Failure> {
    if json.len() > MAX_ARGUMENT_BYTES {
        return Err(Failure::limit(format!(
            "{method}: an argument is past the limit of {MAX_ARGUMENT_BYTES} bytes"
        )));
    }
    document::from_json(json).map_err(|error| Failure::invalid_read(format!("{method}: {error}")))
}

/// Whether a path stays below whatever it is put after, however a server decodes it.
pub fn stays_below(path: &str) -> bool {
    let decoded = path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    path.starts_with('/')
        && !path.contains(|c: char| c.is_control() || "?#\\".contains(c))
        && !decoded.split('/').any(|segment| segment.split(';').next().map(str::trim) == Some(".."))
}

fn is_plain_url(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
            && rest.split(['/', '?', '#']).next().is_some_and(|host| !host.is_empty() && !host.contains('@'))
    })
}

/// What one call sees.
pub struct Snapshot {
    reads: Arc<Reads>,
    entropy: Entropy,
    /// Makes the names of the call's `create` actions.
    pub names: NameGenerator,
    /// The most that the guest could hold of one answer.
    memory_limit: usize,
    bytes_read: usize,
    reads_made: usize,
}

impl Snapshot {
    /// A snapshot that reads through `reads`.
    pub fn new(reads: Arc<Reads>) -> Self {
        let entropy = Entropy::new(reads.subject.now_ms, reads.subject.seed);
        Snapshot {
            entropy,
            names: NameGenerator::new(&reads.subject),
            reads,
            memory_limit: usize::MAX,
            bytes_read: 0,
            reads_made: 0,
        }
    }

    /// Refuses, before it is copied, an answer of more than `bytes`.
    pub fn limit_answers(&mut self, bytes: usize) {
        self.memory_limit = bytes;
    }

    /// The call's clock and random bytes.
    pub fn entropy(&self) -> Entropy {
        self.entropy.clone()
    }

    /// The controller's place in the manifest.
    pub fn controller(&self) -> u32 {
        self.reads.config.index as u32
    }

    fn as_cached(&self, parent: &Object) -> String {
        self.reads.config.accesses[0].json(parent, self.reads.config.admission.is_some())
    }

    /// The object to reconcile.
    pub fn object(&self) -> String {
        self.as_cached(&self.reads.subject.object)
    }

    /// The object's lifecycle state.
    pub fn state(&self) -> &'static str {
        self.reads.subject.state.name()
    }

    /// The object as it was last reconciled.
    pub fn previous(&self) -> Option<String> {
        let previous = self.reads.subject.previous.as_ref().filter(|_| self.reads.config.controller.previous);
        previous.map(|object| self.as_cached(object))
    }

    /// The operator's config.
    pub fn config(&self) -> String {
        self.reads.config.plugin_config.clone()
    }

    /// Why the last reconcile failed.
    pub fn last_failure(&self) -> Option<String> {
        self.reads.subject.last_failure.as_ref().and_then(|failure| serde_json::to_string(failure).ok())
    }

    /// Each write of the object's last plan that failed.
    pub fn failed_writes(&self) -> Vec<String> {
        self.reads.failed_writes().iter().map(|write| json!(write).to_string()).collect()
    }

    fn check_answer(&self, bytes: usize) -> Result<(), Failure> {
        if bytes > self.memory_limit {
            return Err(Failure::limit(
                "the answer to one read is larger than the call's memory limit (limits.memory): narrow the list",
            ));
        }
        Ok(())
    }

    /// Counts one read of so many bytes against the limits.
    fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.reads_made += 1;
        self.bytes_read += bytes;
        self.check_answer(bytes)?;
        if self.reads_made > MAX_READS {
            return Err(Failure::limit(format!("the call made more than the limit of {MAX_READS} reads")));
        }
        if self.bytes_read > MAX_BYTES_READ {
            let limit = MAX_BYTES_READ >> 20;
            return Err(Failure::limit(format!(
                "the call read more than the limit of {limit} MiB: narrow its lists"
            )));
        }
        Ok(())
    }

    fn hand_over(
        &mut self,
        objects: &[Arc<Object>],
        access: &Access,
        is_live: bool,
    ) -> Result<Vec<String>, Failure> {
        let (mut texts, mut bytes) = (Vec::with_capacity(objects.len()), 0);
        for text in objects.iter().map(|object| access.json(object, is_live)) {
            bytes += text.len();
            self.check_answer(bytes)?;
            texts.push(text);
        }
        self.charge(bytes).map(|()| texts)
    }

    /// The object's children of one kind, or of every kind that matches a pattern.
    pub async fn children(&mut self, kind: &str) -> Result<Vec<String>, Failure> {
        let (reads, mut children) = (self.reads.clone(), Vec::new());
        let accesses = match argument("children", kind)? {
            KindOrPattern::Kind(kind) => {
                let refuse =
                    |fix| Failure::invalid_read(format!("cannot read children of kind {kind}: {fix}"));
                vec![reads.owned(&kind).map_err(refuse)?]
            }
            KindOrPattern::Pattern(pattern) => {
                self.charge(0)?;
                reads
                    .child_kinds()
                    .await?
                    .into_iter()
                    .filter(|access| pattern.matches(&access.kind))
                    .collect()
            }
        };
        for access in accesses {
            children.extend(self.hand_over(&reads.children(&access).await?, &access, false)?);
            self.check_answer(children.iter().map(String::len).sum())?;
        }
        Ok(children)
    }

    /// Whether the child that `wanted` names exists and would be changed.
    pub async fn outdated(&mut self, wanted: &str, options: &str) -> Result<bool, Failure> {
        self.charge(wanted.len())?;
        let options: ChildOptions = argument("outdated", options)?;
        plan::is_outdated(&self.reads, wanted, options).await.map_err(|failure| failure.within("outdated"))
    }

    /// One object, or none if it does not exist.
    pub async fn get(&mut self, reference: &str, options: &str) -> Result<Option<String>, Failure> {
        let (reference, options): (Reference, GetOptions) =
            (argument("get", reference)?, argument("get", options)?);
        let (kind, reads) = (reference.to_kind(), self.reads.clone());
        let refuse = |cause: String| {
            let key = Key::new(reference.namespace.as_deref(), &reference.name);
            Failure::invalid_read(format!(
                "cannot read {kind} {}: {cause}",
                text::shorten(&key.to_string(), 320)
            ))
        };
        let access = reads.declared(&kind, "reads").map_err(refuse)?;
        let is_direct = reads.config.controller.is_direct();
        if is_direct {
            reads.inputs.await_cache(&kind).await;
        }
        // In direct mode there is no default namespace, and a name that no object can have is not found.
        let can_exist = |resource: &Arc<Resource>| {
            names::is_object_name(&reference.name)
                && (!resource.namespaced || reference.namespace.as_deref().is_some_and(names::is_dns_label))
        };
        let Some(resource) = reads.inputs.resource(&kind)?.filter(|it| !is_direct || can_exist(it)) else {
            return self.charge(0).map(|()| None);
        };
        let key = reads.key(&resource, reference.namespace.as_deref(), &reference.name).map_err(refuse)?;
        let place = Place { access: access.clone(), resource, key };
        let object = reads.get(&place, options.live).await?.filter(|object| access.selector.matches(object));
        if object.is_none() {
            reads.note_absence(place);
        }
        Ok(self.hand_over(object.as_slice(), &access, options.live)?.pop())
    }

    /// The objects of a kind that match.
    pub async fn list(&mut self, kind: &str, options: &str) -> Result<Vec<String>, Failure> {
        let (kind, options): (Kind, ListOptions) = (argument("list", kind)?, argument("list", options)?);
        let reads = self.reads.clone();
        let refuse = |cause: String| Failure::invalid_read(format!("cannot list {kind}: {cause}"));
        let access = reads.declared(&kind, "reads").map_err(refuse)?;
        if reads.config.controller.is_direct() {
            reads.inputs.await_cache(&kind).await;
        }
        let namespaced = reads.inputs.resource(&kind)?.is_some_and(|resource| resource.namespaced);
        let query = self.query(&access, namespaced, options).map_err(refuse)?;
        self.hand_over(&reads.list(&access, query).await?, &access, false)
    }

    fn query(&self, access: &Access, namespaced: bool, options: ListOptions) -> Result<Query, String> {
        let ListOptions { namespace, all_namespaces, labels, fields, index } = options;
        labels.check_for_labels()?;
        if access.cache == Cache::Metadata && fields.0.keys().any(|path| !path.starts_with("metadata.")) {
            return Err("only its metadata is cached: set its cache to full to select by other fields".into());
        }
        if let Some(projection) = &access.projection {
            if let Some(path) = fields.0.keys().find(|path| !projection.covers(path)) {
                return Err(format!(
                    "add {:?} to its projection to select by that field",
                    text::shorten(path, 200)
                ));
            }
            if index.is_some() {
                return Err("an index needs whole objects: remove its projection".into());
            }
        }
        let namespace = match namespace.filter(|namespace| !namespace.is_empty()) {
            Some(_) if all_namespaces => return Err("give namespace or allNamespaces, not both".into()),
            _ if all_namespaces || !namespaced => None,
            Some(namespace) => Some(namespace),
            None => self.reads.subject.object.key().namespace().map(str::to_owned),
        };
        if let Some(namespace) = &namespace {
            if !names::is_dns_label(namespace) {
                return Err(format!("{namespace:?} cannot name a namespace"));
            }
            if self.reads.config.namespaces.as_ref().is_some_and(|granted| !granted.contains(namespace)) {
                return Err(format!(
                    "the plugin is not granted the namespace {namespace}: add it to spec.namespaces"
                ));
            }
        }
        Ok(Query { namespace, labels, fields, owner: None, index })
    }

    /// The namespace that a question about an object of a core `kind` means, if it is granted.
    fn namespace_for(&self, kind: &str, namespace: &str, name: &str) -> Result<String, Failure> {
        let key = self.reads.key(&built_in::guess(&Kind::new("v1", kind)), Some(namespace), name);
        let key = key.map_err(|cause| {
            Failure::invalid_read(format!("cannot ask about {kind} {}: {cause}", text::shorten(name, 320)))
        })?;
        Ok(key.namespace().unwrap_or_default().to_owned())
    }

    /// The answer as a guest gets it, or none. `undeclared` is what the manifest lacks for the question.
    async fn ask(
        &mut self,
        question: ApiQuestion,
        undeclared: Option<String>,
    ) -> Result<Option<String>, Failure> {
        if let Some(entry) = undeclared {
            return Err(Failure::invalid_read(format!(
                "cannot {question}: add {entry} to \"questions\" in its manifest"
            )));
        }
        let answer = match self.reads.inputs.ask(&question).await? {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        self.charge(answer.as_ref().map_or(0, String::len)).map(|()| answer)
    }

    /// A new token, or none if the ServiceAccount does not exist.
    pub async fn token(&mut self, request: &str) -> Result<Option<String>, Failure> {
        let mut request: TokenRequest = argument("token", request)?;
        request.namespace = self.namespace_for("ServiceAccount", &request.namespace, &request.name)?;
        let is_declared = self
            .reads
            .config
            .controller
            .questions
            .tokens
            .iter()
            .any(|name| name == "*" || *name == request.name);
        let undeclared = (!is_declared).then(|| format!("`tokens: [{}]`", request.name));
        self.ask(ApiQuestion::Token(request), undeclared).await
    }

    /// The status of an access review.
    pub async fn review_access(&mut self, request: &str) -> Result<String, Failure> {
        let (spec, config): (serde_json::Map<String, Value>, _) =
            (argument("review-access", request)?, &self.reads.config);
        let namespace =
            spec.get("resourceAttributes").and_then(|attributes| attributes["namespace"].as_str());
        if config
            .namespaces
            .as_ref()
            .is_some_and(|granted| !namespace.is_some_and(|name| granted.contains(name)))
        {
            return Err(Failure::invalid_read(
                "cannot review access: the plugin is confined, so resourceAttributes.namespace must be one of spec.namespaces",
            ));
        }
        let undeclared =
            (!config.controller.questions.access_reviews).then(|| "`accessReviews: true`".into());
        let answer = self.ask(ApiQuestion::AccessReview(spec), undeclared).await?;
        answer.ok_or_else(|| Failure::read_failed("the access review has no answer"))
    }

    /// The end of a container's log, or none if it has none.
    pub async fn pod_log(&mut self, request: &str) -> Result<Option<String>, Failure> {
        let mut request: LogRequest = argument("pod-log", request)?;
        request.namespace = self.namespace_for("Pod", &request.namespace, &request.name)?;
        let undeclared = (!self.reads.config.controller.questions.pod_logs).then(|| "`podLogs: true`".into());
        self.ask(ApiQuestion::PodLog(request), undeclared).await
    }

    /// An endpoint's reply, or why none came.
    pub async fn fetch(
        &mut self,
        endpoint: &str,
        request: &str,
        body: Vec<u8>,
    ) -> Result<Result<Response, String>, Failure> {
        let RequestHead { path, url, method, query, headers } = argument("fetch", request)?;
        let refuse = |cause: String| {
            Err(Failure::invalid_read(format!(
                "cannot fetch from {:?}: {cause}",
                text::shorten(endpoint, 80)
            )))
        };
        let method = method.unwrap_or_else(|| "GET".into()).to_ascii_uppercase();
        if !self.reads.config.endpoints.iter().any(|declared| declared == endpoint) {
            return refuse("add it to \"endpoints\" in its manifest".into());
        }
        let path = match (path, url) {
            (Some(path), None) if stays_below(&path) => path,
            (Some(_), None) => {
                return refuse("a path starts with / and has no '..', '?', '#' or backslash".into());
            }
            (None, Some(url)) if is_plain_url(&url) => url,
            // A URL comes from an object, so the plugin may want to tell that object's author.
            (None, Some(_)) => {
                let why = format!(
                    "endpoint {endpoint}: a URL must start with http:// or https://, and hold no credentials"
                );
                return self.charge(0).map(|()| Err(why));
            }
            _ => return refuse("a request needs either `path` or `url`".into()),
        };
        // TRACE would echo the operator's headers, and CONNECT would leave the base URL.
        if !["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "LIST"].contains(&method.as_str()) {
            return refuse(format!("the method {:?} is not allowed", text::shorten(&method, 40)));
        }
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Failure::limit(format!(
                "a request's body is past the limit of {} MiB",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        let request = Request { endpoint: endpoint.to_owned(), method, path, query, headers, body };
        let reply = self.reads.inputs.fetch(request).await?;
        self.charge(reply.as_ref().map_or(0, |response| response.body.len()))?;
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::stays_below;

    #[test]
    fn no_spelling_of_a_path_leaves_the_base_url() {
        for path in
            ["", "v2", "/..", "/a/../b", "/%2e%2E/b", "/a%2f..%2fb", "/..;x/b", "/a\\b", "/a?b", "/.\t./b"]
        {
            assert!(!stays_below(path), "{path}");
        }
        assert!(stays_below("/v2.0/networks/a..b/x%2Fy"));
    }
}

//! The host's side of the WIT `snapshot`: JSON in, JSON out. An error ends the call, so that a
//! plugin cannot take a read that failed for an absence.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::failure::Failure;
use crate::inputs::{Entropy, Request, Response};
use crate::manifest::{Access, Cache};
use crate::object::{FieldSelector, Key, Kind, Object, Query, Reference, Selector};
use crate::plan::{ChildOptions, NameGenerator};
use crate::reads::{Place, Reads};
use crate::{document, names, plan, text};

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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestHead {
    path: String,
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
fn stays_below(path: &str) -> bool {
    let decoded = path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    path.starts_with('/')
        && !path.contains(|c: char| c.is_control() || "?#\\".contains(c))
        && !decoded.split('/').any(|segment| segment.split(';').next().map(str::trim) == Some(".."))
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

    /// The object to reconcile.
    pub fn object(&self) -> String {
        self.reads.subject.object.json().to_owned()
    }

    /// The object's lifecycle state.
    pub fn state(&self) -> &'static str {
        self.reads.subject.state.name()
    }

    /// The object as it was last reconciled.
    pub fn previous(&self) -> Option<String> {
        let previous = self.reads.subject.previous.as_ref().filter(|_| self.reads.config.controller.previous);
        previous.map(|object| object.json().to_owned())
    }

    /// The operator's config.
    pub fn config(&self) -> String {
        self.reads.config.plugin_config.clone()
    }

    /// Why the last reconcile failed.
    pub fn last_failure(&self) -> Option<String> {
        self.reads.subject.last_failure.as_ref().and_then(|failure| serde_json::to_string(failure).ok())
    }

    /// Counts one read of so many bytes against the limits.
    fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.reads_made += 1;
        self.bytes_read += bytes;
        if bytes > self.memory_limit {
            return Err(Failure::limit(
                "the answer to one read is larger than the call's memory limit (limits.memory): narrow the list",
            ));
        }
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

    fn hand_over(&mut self, objects: &[Arc<Object>], metadata_only: bool) -> Result<Vec<String>, Failure> {
        if metadata_only {
            let texts: Vec<String> = objects.iter().map(|object| object.metadata_json()).collect();
            return self.charge(texts.iter().map(String::len).sum()).map(|()| texts);
        }
        self.charge(objects.iter().map(|object| object.json().len()).sum())?;
        Ok(objects.iter().map(|object| object.json().to_owned()).collect())
    }

    /// The object's children of one kind.
    pub async fn children(&mut self, kind: &str) -> Result<Vec<String>, Failure> {
        let (kind, reads): (Kind, _) = (argument("children", kind)?, self.reads.clone());
        let access = reads.config.access(&kind).filter(|access| access.owned).ok_or_else(|| {
            let entry = kind.as_entry();
            Failure::invalid_read(format!(
                "cannot read children of kind {kind}: add {entry} to \"owns\" in its manifest"
            ))
        })?;
        self.hand_over(&reads.children(access).await?, access.cache == Cache::Metadata)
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
        let Some(resource) = reads.inputs.resource(&kind)? else {
            return self.charge(0).map(|()| None);
        };
        let key = reads.key(&resource, reference.namespace.as_deref(), &reference.name).map_err(refuse)?;
        let place = Place { access, resource, key };
        let object = reads.get(&place, options.live).await?.filter(|object| access.selector.matches(object));
        if object.is_none() {
            reads.note_absence(place);
        }
        Ok(self.hand_over(object.as_slice(), access.cache == Cache::Metadata && !options.live)?.pop())
    }

    /// The objects of a kind that match.
    pub async fn list(&mut self, kind: &str, options: &str) -> Result<Vec<String>, Failure> {
        let (kind, options): (Kind, ListOptions) = (argument("list", kind)?, argument("list", options)?);
        let reads = self.reads.clone();
        let refuse = |cause: String| Failure::invalid_read(format!("cannot list {kind}: {cause}"));
        let access = reads.declared(&kind, "reads").map_err(refuse)?;
        let namespaced = reads.inputs.resource(&kind)?.is_some_and(|resource| resource.namespaced);
        let query = self.query(access, namespaced, options).map_err(refuse)?;
        self.hand_over(&reads.list(access, query).await?, access.cache == Cache::Metadata)
    }

    fn query(&self, access: &Access, namespaced: bool, options: ListOptions) -> Result<Query, String> {
        let ListOptions { namespace, all_namespaces, labels, fields } = options;
        labels.check_for_labels()?;
        if access.cache == Cache::Metadata && fields.0.keys().any(|path| !path.starts_with("metadata.")) {
            return Err("only its metadata is cached: set its cache to full to select by other fields".into());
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
        Ok(Query { namespace, labels, fields, owner: None })
    }

    /// An endpoint's reply, or why none came.
    pub async fn fetch(
        &mut self,
        endpoint: &str,
        request: &str,
        body: Vec<u8>,
    ) -> Result<Result<Response, String>, Failure> {
        let RequestHead { path, method, query, headers } = argument("fetch", request)?;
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
        if !stays_below(&path) {
            return refuse("a path starts with / and has no '..', '?', '#' or backslash".into());
        }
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

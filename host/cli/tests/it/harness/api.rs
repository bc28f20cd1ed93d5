//! A small JSON client of the API server, for any kind. It stands for the people and the other
//! controllers of a cluster. Methods panic on a refusal, except `send` and those named `try_`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::kinds::{CRD, EVENT, Kind, condition, name_of};
use super::wait::{eventually, patience};

/// A reply that was not a success. Code 0 stands for no reply.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

/// A whole reply. Code 0 stands for none.
#[derive(Debug, Default)]
pub struct Reply {
    pub code: u16,
    /// Its `Warning` headers.
    pub warnings: Vec<String>,
    /// Null if it is not JSON.
    pub body: Value,
    pub text: String,
}

impl Reply {
    /// Why the request was refused.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or(&self.text)
    }
}

/// Names without a namespace are in this client's own; see [`Api::within`].
#[derive(Clone)]
pub struct Api {
    http: reqwest::blocking::Client,
    server: String,
    token: String,
    namespace: String,
    resources: Arc<Mutex<HashMap<String, Resource>>>,
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

const MERGE: &str = "application/merge-patch+json";

impl Api {
    pub fn new(server: &str, ca: &str, token: &str) -> Self {
        let http = reqwest::blocking::Client::builder()
            .tls_certs_only([super::loopback::trust(ca)])
            .no_proxy()
            .timeout(patience())
            .build()
            .unwrap();
        let (server, token) = (server.to_owned(), token.to_owned());
        Self { http, server, token, namespace: "default".to_owned(), resources: Arc::default() }
    }

    /// The same client, for another namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Any request. `body` is the content type and the content.
    pub fn send(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value, Refusal> {
        let reply = self.exchange(method, path, body);
        if (200..300).contains(&reply.code) {
            return Ok(reply.body);
        }
        Err(Refusal { code: reply.code, message: format!("{method} {path}: {}", reply.message()) })
    }

    /// The same, with all of the reply.
    pub fn exchange(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Reply {
        let url = format!("{}{path}", self.server);
        let mut request = self.http.request(method.parse().unwrap(), url).bearer_auth(&self.token);
        if let Some((content_type, content)) = body {
            request = request.header("content-type", content_type).body(content.to_string());
        }
        let reply = request.send().and_then(|response| {
            let (code, warnings) = (response.status().as_u16(), response.headers().get_all("warning"));
            let warnings = warnings.iter().map(|it| String::from_utf8_lossy(it.as_bytes()).into()).collect();
            let text = response.text()?;
            Ok(Reply { code, warnings, body: serde_json::from_str(&text).unwrap_or_default(), text })
        });
        reply.unwrap_or_else(|error| Reply { text: format!("{error:?}"), ..Reply::default() })
    }

    /// What a create of this object would be answered with. Nothing is stored.
    pub fn dry_run(&self, object: &Value) -> Reply {
        let path = format!("{}?dryRun=All", self.path_for(object, ""));
        self.exchange("POST", &path, Some(("application/json", object)))
    }

    /// Repeats a dry run until its reply fits. The API server takes a moment to act on a webhook
    /// configuration.
    #[track_caller]
    pub fn wait_for_dry_run(&self, object: &Value, fits: impl Fn(&Reply) -> bool) -> Reply {
        eventually(&format!("the right reply to a dry run of {object}"), || {
            let reply = self.dry_run(object);
            if fits(&reply) { Ok(reply) } else { Err((reply.code, reply.text)) }
        })
    }

    /// The path of an object, or of its collection if `name` is empty. Waits for the kind to be served.
    pub fn path(&self, kind: Kind, name: &str) -> String {
        let root = format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version);
        let key = format!("{root} {}", kind.kind);
        let known = self.resources.lock().get(&key).cloned();
        let resource = known
            .unwrap_or_else(|| eventually(&format!("{key} to be served"), || self.discover(&root, kind)));
        let scope =
            if resource.namespaced { format!("/namespaces/{}", self.namespace) } else { String::new() };
        let path = format!("{root}{scope}/{}/{name}", resource.plural);
        self.resources.lock().insert(key, resource);
        path.trim_end_matches('/').to_owned()
    }

    fn discover(&self, root: &str, kind: Kind) -> Option<Resource> {
        let listing = self.send("GET", root, None).ok()?;
        listing["resources"].as_array()?.iter().find_map(|entry| {
            let plural = entry["name"].as_str()?.to_owned();
            (entry["kind"] == kind.kind && !plural.contains('/'))
                .then(|| Resource { plural, namespaced: entry["namespaced"] == true })
        })
    }

    fn path_for(&self, object: &Value, name: &str) -> String {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        self.within(namespace).path(Kind::of(object), name)
    }

    pub fn try_create(&self, object: &Value) -> Result<Value, Refusal> {
        self.send("POST", &self.path_for(object, ""), Some(("application/json", object)))
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).unwrap()
    }

    /// Creates many objects, several at a time.
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let objects: Vec<Value> = objects.into_iter().collect();
        std::thread::scope(|threads| {
            for share in objects.chunks(objects.len().div_ceil(4).max(1)) {
                threads.spawn(move || share.iter().for_each(|object| drop(self.create(object))));
            }
        });
    }

    /// A forced server-side apply, as the field manager `test`.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.apply_as("test", object)
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, object: &Value) -> Value {
        let path = format!("{}?force=true&fieldManager={manager}", self.path_for(object, name_of(object)));
        self.send("PATCH", &path, Some(("application/apply-patch+yaml", object))).unwrap()
    }

    /// The object, or null if there is none: indexing the result never panics.
    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        match self.send("GET", &self.path(kind, name), None) {
            Err(Refusal { code: 404, .. }) => Value::Null,
            reply => reply.unwrap(),
        }
    }

    /// The value at a JSON pointer such as `/status/replicas`, or null.
    #[track_caller]
    pub fn field(&self, kind: Kind, name: &str, pointer: &str) -> Value {
        self.get(kind, name).pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn exists(&self, kind: Kind, name: &str) -> bool {
        !self.get(kind, name).is_null()
    }

    /// The objects of this kind, ordered by name.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        let list = self.send("GET", &self.path(kind, ""), None).unwrap();
        list["items"].as_array().into_iter().flatten().map(|item| kind.with(item.clone())).collect()
    }

    #[track_caller]
    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.list(kind).iter().map(|object| name_of(object).to_owned()).collect()
    }

    /// A merge patch, or a JSON patch if `patch` is a list. `name` may end in a subresource.
    pub fn try_patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Value, Refusal> {
        let content_type = if patch.is_array() { "application/json-patch+json" } else { MERGE };
        self.send(
            "PATCH",
            &format!("{}?fieldManager=test", self.path(kind, name)),
            Some((content_type, &patch)),
        )
    }

    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.try_patch(kind, name, patch).unwrap()
    }

    /// Merges `status` into the object's, through the subresource.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Value {
        self.patch(kind, &format!("{name}/status"), json!({"status": status}))
    }

    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.delete_with(kind, name, "Background");
    }

    /// `propagation` is `Background`, `Foreground` or `Orphan`.
    #[track_caller]
    pub fn delete_with(&self, kind: Kind, name: &str, propagation: &str) {
        let path = format!("{}?propagationPolicy={propagation}", self.path(kind, name));
        self.send("DELETE", &path, None).unwrap();
    }

    /// Applies a CRD, and waits until its objects can be listed.
    #[track_caller]
    pub fn install_crd(&self, crd: &Value) -> Kind {
        self.apply(crd);
        self.wait_for_crd(name_of(crd))
    }

    /// Waits until a CRD, such as one that the host installs, exists and its objects can be listed.
    #[track_caller]
    pub fn wait_for_crd(&self, name: &str) -> Kind {
        self.wait_for_condition(CRD, name, "Established", "True");
        let spec = &self.get(CRD, name)["spec"];
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let api_version = format!("{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
        let kind = Kind::new(&api_version, &text(&spec["names"]["kind"]));
        eventually(&format!("a list of {name}"), || self.send("GET", &self.path(kind, ""), None));
        kind
    }

    /// The Events about one object.
    #[track_caller]
    pub fn events(&self, kind: Kind, name: &str) -> Vec<Value> {
        let is_about = |event: &Value| {
            event["involvedObject"]["kind"] == kind.kind && event["involvedObject"]["name"] == name
        };
        self.list(EVENT).into_iter().filter(is_about).collect()
    }

    /// The Warning events of the whole namespace.
    #[track_caller]
    pub fn warnings(&self) -> Vec<Value> {
        self.list(EVENT).into_iter().filter(|event| event["type"] == "Warning").collect()
    }

    /// Waits for a Warning event with this reason about the object, and gives its message.
    #[track_caller]
    pub fn wait_for_warning(&self, kind: Kind, name: &str, reason: &str) -> String {
        eventually(&format!("a Warning {reason} on {} {name}", kind.kind), || {
            let events = self.events(kind, name);
            let found = events.iter().find(|event| event["type"] == "Warning" && event["reason"] == reason);
            let message = found.and_then(|event| event["message"].as_str()).map(str::to_owned);
            message.ok_or(events)
        })
    }

    /// Waits until the object exists, and gives it.
    #[track_caller]
    pub fn wait_for(&self, kind: Kind, name: &str) -> Value {
        eventually(&format!("{} {name}", kind.kind), || Some(self.get(kind, name)).filter(Value::is_object))
    }

    #[track_caller]
    pub fn wait_until_gone(&self, kind: Kind, name: &str) {
        self.wait_for_field(kind, name, "", Value::Null);
    }

    /// Waits until the value at a JSON pointer is `expected`. What is missing is null.
    #[track_caller]
    pub fn wait_for_field(&self, kind: Kind, name: &str, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        eventually(&format!("{} {name}{pointer} to be {expected}", kind.kind), || {
            let object = self.get(kind, name);
            let actual = object.pointer(pointer).unwrap_or(&Value::Null);
            if *actual == expected { Ok(()) } else { Err(format!("{actual} in {object}")) }
        });
    }

    /// Waits until the object's condition of this type has this status, and gives the condition.
    #[track_caller]
    pub fn wait_for_condition(&self, kind: Kind, name: &str, condition_type: &str, status: &str) -> Value {
        eventually(&format!("{} {name} to have {condition_type}={status}", kind.kind), || {
            let found = condition(&self.get(kind, name), condition_type);
            if found["status"] == status { Ok(found) } else { Err(found) }
        })
    }
}

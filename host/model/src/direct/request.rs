//! One request that a plugin sends to the API server, what it may ask for, and the reply.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::access::{Access, Subresource, Verb};
use crate::entry::is_default;
use crate::object::{Key, Kind, Object};
use crate::question::Questions;

/// The query parameters that a request may have. `watch` would never end.
const OPTIONS: [&str; 14] = [
    "continue",
    "dryRun",
    "fieldManager",
    "fieldSelector",
    "fieldValidation",
    "force",
    "gracePeriodSeconds",
    "labelSelector",
    "limit",
    "propagationPolicy",
    "resourceVersion",
    "resourceVersionMatch",
    "timeout",
    "timeoutSeconds",
];

/// What a request does, as RBAC calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiVerb {
    /// Reads one object.
    Get,
    /// Reads a collection.
    List,
    /// A POST.
    Create,
    /// A PUT.
    Update,
    /// A PATCH, which includes an apply.
    Patch,
    /// Deletes one object.
    Delete,
    /// Deletes the objects that a selector matches.
    Deletecollection,
}

/// The format of a request's patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PatchFormat {
    /// RFC 7386.
    Merge,
    /// RFC 6902.
    Json,
    /// Kubernetes' strategic merge.
    Strategic,
    /// A server-side apply.
    Apply,
}

/// A request to the API server. Recordings hold it in its serialised form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApiRequest {
    /// What it does.
    pub verb: ApiVerb,
    api_version: String,
    kind: String,
    /// Empty for a cluster-scoped kind, and for all namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Empty for a collection.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Empty for the object itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subresource: String,
    /// Set for a patch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub patch_type: Option<PatchFormat>,
    /// Its query parameters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// Null if it has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Value,
}

impl ApiVerb {
    /// The entry of a manifest's `verbs` that it needs. None for a read.
    fn declared_as(self) -> Option<Verb> {
        match self {
            ApiVerb::Get | ApiVerb::List => None,
            ApiVerb::Create => Some(Verb::Create),
            ApiVerb::Update => Some(Verb::Update),
            ApiVerb::Patch => Some(Verb::Patch),
            ApiVerb::Delete => Some(Verb::Delete),
            ApiVerb::Deletecollection => Some(Verb::Deletecollection),
        }
    }

    fn name(self) -> &'static str {
        self.declared_as().map_or(if self == ApiVerb::Get { "get" } else { "list" }, Verb::name)
    }
}

impl ApiRequest {
    /// A read of one object.
    pub fn get(Kind { api_version, kind }: Kind, key: &Key) -> ApiRequest {
        ApiRequest {
            verb: ApiVerb::Get,
            api_version,
            kind,
            namespace: key.namespace().unwrap_or_default().to_owned(),
            name: key.name.to_string(),
            subresource: String::new(),
            patch_type: None,
            options: BTreeMap::new(),
            body: Value::Null,
        }
    }

    /// The kind that it is about.
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// The object that it is about. The name is empty for a collection, and if the server is to generate it.
    pub fn key(&self) -> Key {
        let created = self.body["metadata"]["name"].as_str().filter(|_| self.creates());
        Key::new(Some(&self.namespace), created.unwrap_or(&self.name))
    }

    /// Whether it only reads.
    pub fn is_read(&self) -> bool {
        self.verb.declared_as().is_none()
    }

    /// Whether it is the POST of a new object.
    pub fn creates(&self) -> bool {
        self.verb == ApiVerb::Create && self.subresource.is_empty()
    }

    /// Whether it removes objects.
    pub fn deletes(&self) -> bool {
        matches!(self.verb, ApiVerb::Delete | ApiVerb::Deletecollection) || self.subresource == "eviction"
    }

    /// Whether the plugin itself asks for a dry run. A delete with a body takes its options from there alone.
    pub fn is_dry_run(&self) -> bool {
        let asks = |options: &Value| options["dryRun"].as_array().is_some_and(|modes| !modes.is_empty());
        match self.verb {
            ApiVerb::Delete | ApiVerb::Deletecollection if !self.body.is_null() => asks(&self.body),
            _ => self.options.contains_key("dryRun") || (self.deletes() && asks(&self.body["deleteOptions"])),
        }
    }

    /// Its subresource, if that is one which a manifest can list.
    pub fn listed_subresource(&self) -> Option<Subresource> {
        serde_json::from_value(json!(self.subresource)).ok()
    }

    /// Whether the reply is the object, and not a Scale, a Status or a token.
    pub fn is_answered_by_the_object(&self) -> bool {
        !["scale", "binding", "eviction", "token"].contains(&&*self.subresource)
    }

    /// Refuses a request that is malformed, or that `access` and `questions` do not allow.
    pub(crate) fn check(&self, access: &Access, questions: &Questions) -> Result<(), String> {
        if let Some(name) = self.options.keys().find(|name| !OPTIONS.contains(&name.as_str())) {
            let name = crate::text::shorten(name, 80);
            return Err(format!("the option {name:?} is not supported: use one of {}", OPTIONS.join(", ")));
        }
        let is_collection = matches!(self.verb, ApiVerb::List | ApiVerb::Deletecollection) || self.creates();
        if is_collection != self.name.is_empty() || (is_collection && !self.subresource.is_empty()) {
            return Err("only list, deletecollection and create go without a name".into());
        }
        if self.patch_type.is_some() != (self.verb == ApiVerb::Patch) {
            return Err("a patch, and nothing else, needs a patchType".into());
        }
        let is_json_patch = self.patch_type == Some(PatchFormat::Json);
        let body_fits = match &self.body {
            Value::Null => self.is_read() || matches!(self.verb, ApiVerb::Delete | ApiVerb::Deletecollection),
            Value::Array(_) => is_json_patch,
            Value::Object(_) => !self.is_read() && !is_json_patch,
            _ => false,
        };
        if !body_fits {
            return Err("a read has no body, a JSON patch is a list, and any other body is an object".into());
        }
        let under_writes =
            |entry: String| format!("add {entry} to its entry under \"writes\" in the manifest");
        let need = |verb: Verb| match access.verbs.contains(&verb) {
            true => Ok(()),
            false => Err(under_writes(format!("the verb {}", verb.name()))),
        };
        match (&*self.subresource, self.listed_subresource(), self.verb) {
            ("", _, verb) => verb.declared_as().map_or(Ok(()), need),
            ("eviction", _, ApiVerb::Create) => need(Verb::Evict),
            ("token", _, ApiVerb::Create) if access.kind.is_core("ServiceAccount") => {
                let is_declared = questions.tokens.iter().any(|name| name == "*" || *name == self.name);
                is_declared.then_some(()).ok_or("add its name to \"questions.tokens\" in the manifest".into())
            }
            (_, Some(_), ApiVerb::Get) => Ok(()),
            (name, Some(part), ApiVerb::Create | ApiVerb::Update | ApiVerb::Patch) => {
                let is_declared = access.subresources.contains(&part);
                is_declared.then_some(()).ok_or_else(|| under_writes(format!("the subresource {name}")))
            }
            _ => Err("a plugin cannot use that subresource in this way".into()),
        }
    }

    /// The request as a recording keeps it. A patch of a Secret can hold short values that no search finds.
    pub fn as_recorded(&self) -> ApiRequest {
        let body = if self.kind().is_core("Secret") { Value::Null } else { self.body.clone() };
        ApiRequest { body, ..self.clone() }
    }

    /// Whether both do the same to the same place, whatever their bodies.
    pub fn is_like(&self, other: &ApiRequest) -> bool {
        (self.verb, self.kind(), &self.namespace, &self.name, &self.subresource)
            == (other.verb, other.kind(), &other.namespace, &other.name, &other.subresource)
            && (!self.is_read() || self.options == other.options)
    }
}

/// Such as `update the status of JobSet team/train`.
impl fmt::Display for ApiRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |text: &str| crate::text::shorten(text, 320).into_owned();
        write!(f, "{} ", self.verb.name())?;
        if !self.subresource.is_empty() {
            write!(f, "the {} of ", short(&self.subresource))?;
        }
        f.write_str(short(&format!("{} {}", self.kind, self.key())).trim_end_matches(['/', ' ']))
    }
}

/// The API server's reply, whatever its status.
#[derive(Clone, Debug)]
pub struct ApiReply {
    /// The HTTP status.
    pub status: u16,
    /// JSON: an object, a list or a Status.
    pub body: String,
    /// The object as it was before a write in shadow.
    pub before: Option<Arc<Object>>,
}

impl ApiReply {
    /// A reply with this status and body.
    pub fn new(status: u16, body: String) -> ApiReply {
        ApiReply { status, body, before: None }
    }

    /// A refusal in the form of the API server's own.
    pub fn refusal(code: u16, reason: &str, message: &str) -> ApiReply {
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": code, "reason": reason, "message": message,
        });
        ApiReply::new(code, status.to_string())
    }

    /// Whether the request succeeded.
    pub fn is_success(&self) -> bool {
        self.status < 300
    }

    /// The objects in this reply to `request`: one, those of a list, or none for a Status.
    pub fn objects(&self, request: &ApiRequest) -> Vec<Arc<Object>> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let kind = request.kind();
        let parse = |text: &str| Object::parse(&kind, text).ok().map(Arc::new);
        match request.verb {
            _ if !self.is_success() || !request.is_answered_by_the_object() => Vec::new(),
            ApiVerb::List | ApiVerb::Deletecollection => {
                let items = serde_json::from_str::<List>(&self.body).map(|list| list.items);
                items.into_iter().flatten().filter_map(|item| parse(item.get())).collect()
            }
            _ => Vec::from_iter(parse(&self.body)),
        }
    }
}

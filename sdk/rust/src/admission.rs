//! One request to the API server, and a webhook's answer to it. The request is decoded only if it is asked for.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::json::{decode, encode};

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// It creates the object.
    Create,
    /// It replaces or patches the object. [`Snapshot::previous`](crate::Snapshot::previous) is the stored one.
    Update,
    /// It deletes the object.
    Delete,
}

impl Operation {
    /// Kubernetes' word for it: `CREATE`, `UPDATE` or `DELETE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

/// Who sent a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct User {
    /// Such as `system:serviceaccount:default:robot`.
    pub username: String,
    /// The groups that the user is in.
    pub groups: Vec<String>,
    /// Tells apart users who had the same name at different times.
    pub uid: Option<String>,
    /// What else the authenticator knows of the user.
    pub extra: BTreeMap<String, Vec<String>>,
}

/// One reason for which a request is denied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// What is wrong, for the client.
    pub message: String,
    /// The path of the field that is wrong, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Denial {
    /// Names the field, as in `spec.schedule`. If every denial names one, the client gets a 422 that lists them.
    pub fn field(&mut self, path: impl Into<String>) {
        self.field = Some(path.into());
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    operation: Operation,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    user: User,
    subresource: Option<String>,
}

/// What a mutating webhook made of its object, as JSON.
pub(crate) struct Change {
    /// None stands for the object as the host has it.
    pub before: Option<String>,
    pub after: String,
}

/// A request that a webhook judges. It is allowed unless the handler calls [`deny`](Self::deny).
#[derive(Debug)]
pub struct Admission {
    text: String,
    request: OnceCell<Request>,
    denials: Vec<Denial>,
    warnings: Vec<String>,
}

impl Admission {
    pub(crate) fn new(request: String) -> Self {
        Self { text: request, request: OnceCell::new(), denials: vec![], warnings: vec![] }
    }

    fn request(&self) -> &Request {
        self.request.get_or_init(|| decode(&self.text).expect("the host's request is well formed"))
    }

    /// What the request does.
    pub fn operation(&self) -> Operation {
        self.request().operation
    }

    /// The subresource that it writes, such as `status`.
    pub fn subresource(&self) -> Option<&str> {
        self.request().subresource.as_deref()
    }

    /// Whether the API server will store nothing.
    pub fn is_dry_run(&self) -> bool {
        self.request().dry_run
    }

    /// Who sent it.
    pub fn user(&self) -> &User {
        &self.request().user
    }

    /// Denies the request: `admission.deny("is too large").field("spec.count");`. The handler goes on, so
    /// that the client can learn of every mistake at once.
    pub fn deny(&mut self, message: impl Into<String>) -> &mut Denial {
        self.denials.push_mut(Denial { message: message.into(), field: None })
    }

    /// Sends the client a warning, whether the request is allowed or not.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }

    /// The contract's answer. The objects are JSON already, so it is put together as text.
    pub(crate) fn answer(self, change: Option<Change>) -> String {
        let (before, after) = change.map_or((None, None), |change| (change.before, Some(change.after)));
        let fields = [
            ("\"denials\":", (!self.denials.is_empty()).then(|| encode(&self.denials))),
            ("\"warnings\":", (!self.warnings.is_empty()).then(|| encode(&self.warnings))),
            ("\"before\":", before),
            ("\"after\":", after),
        ];
        let mut parts = vec!["{"];
        for (key, value) in &fields {
            if let Some(value) = value {
                parts.extend([if parts.len() == 1 { "" } else { "," }, key, value]);
            }
        }
        parts.push("}");
        parts.concat()
    }
}

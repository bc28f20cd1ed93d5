//! One write that the API server has checked in a dry run, with its secrets masked for display.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};
use tholepin_model::difference::{self, Difference};
use tholepin_model::manifest::Subresource;
use tholepin_model::object::{Key, Kind, Object};
use tholepin_model::plan::Operation;
use tholepin_model::secrets::Mask;
use tholepin_model::{fields, names, text};
use tholepin_runtime::apply::Sent;

/// The most of one value that a line shows. The JSON has all of it.
const SHOWN_BYTES: usize = 200;

/// An object's kind and key.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl Target {
    pub fn new(kind: &Kind, key: &Key, mask: &Mask) -> Target {
        Target {
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            namespace: key.namespace().map(str::to_owned),
            name: mask.text(&key.name).into_owned(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, Key::new(self.namespace.as_deref(), &self.name))
    }
}

/// What one write would do.
#[derive(Serialize)]
pub struct Change {
    /// `create`, `change`, `delete`, `evict`, `recreate` or `takeOver`.
    pub verb: &'static str,
    #[serde(flatten)]
    pub target: Target,
    #[serde(skip_serializing_if = "str::is_empty")]
    subresource: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Difference>,
    /// What would be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Value>,
}

/// The fields in which two states of an object differ. They are compared before they are masked, so that a
/// changed secret still shows as a difference.
pub fn masked_differences(before: &Value, after: &Value, mask: &Mask) -> Vec<Difference> {
    let is_secret = before["apiVersion"] == "v1" && before["kind"] == "Secret";
    let mut found = difference::between(before, after);
    for Difference { path, before, after } in &mut found {
        let hidden = is_secret && (path.starts_with("data") || path.contains("last-applied-configuration"));
        for value in before.iter_mut().chain(after) {
            if hidden { *value = "[masked]".into() } else { mask.value(value) }
        }
        *path = mask.text(path).into_owned();
    }
    found
}

/// The fields in which `body` differs from the part of `live` that the plugin has applied, which is `owned`.
fn causes_of_recreate(live: &Value, owned: &Value, body: &Value, mask: &Mask) -> Vec<Difference> {
    let (mut applied, mut wanted) = (fields::extract(live, owned), body.clone());
    let metadata = json!({"name": null, "namespace": null, "ownerReferences": null, "annotations": {names::HASH_ANNOTATION: null}});
    for object in [&mut applied, &mut wanted] {
        json_patch::merge(
            object,
            &json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}),
        );
    }
    masked_differences(&applied, &wanted, mask)
}

impl Change {
    /// None if the write would leave its object as it is.
    pub fn of(Sent { write, before, after, .. }: &Sent, mask: &Mask) -> Option<Change> {
        let tree =
            |object: Option<&Object>| object.and_then(|object| object.value().ok()).unwrap_or_default();
        let owned =
            before.as_ref().map(|before| fields::owned(before, &write.manager, "")).unwrap_or_default();
        let (before, mut after) = (tree(before.as_deref()), tree(after.as_deref()));
        let (verb, mut object, mut fields) = match &write.operation {
            Operation::Create { body, .. } => ("create", Some(body.clone()), Vec::new()),
            Operation::Recreate(body) => {
                ("recreate", Some(body.clone()), causes_of_recreate(&before, &owned, body, mask))
            }
            Operation::Delete(_) => ("delete", None, Vec::new()),
            Operation::Evict => ("evict", None, Vec::new()),
            Operation::TakeOver(_) => ("takeOver", None, Vec::new()),
            Operation::Apply(body) | Operation::Patch(_, body) => {
                // The answer to a write to a scale is not the object.
                if write.subresource == Some(Subresource::Scale) {
                    let replicas = body.pointer("/spec/replicas").or_else(|| body.pointer("/0/value"));
                    json_patch::merge(&mut after, &json!({"spec": {"replicas": replicas}}));
                }
                if write.subresource == Some(Subresource::Binding) {
                    json_patch::merge(&mut after, &json!({"spec": {"nodeName": body["target"]["name"]}}));
                }
                ("change", None, masked_differences(&before, &after, mask))
            }
        };
        object.iter_mut().for_each(|object| mask.value(object));
        fields.sort_by(|a, b| a.path.cmp(&b.path));
        (verb != "change" || !fields.is_empty()).then(|| Change {
            verb,
            target: Target::new(&write.resource.kind, &write.key, mask),
            subresource: Subresource::name(write.subresource),
            fields,
            object,
        })
    }

    /// Its line, and one for each field.
    pub fn lines(&self) -> Vec<String> {
        let (sign, verb) = match self.verb {
            "create" => ('+', "create"),
            "delete" | "evict" | "recreate" => ('-', self.verb),
            "takeOver" => ('~', "take over"),
            other => ('~', other),
        };
        let part =
            if self.subresource.is_empty() { String::new() } else { format!(" ({})", self.subresource) };
        let fields = self.fields.iter().map(|field| format!("    {}", line(field)));
        std::iter::once(format!("{sign} {verb} {}{part}", self.target)).chain(fields).collect()
    }
}

/// Such as `spec.replicas: 1 -> 2`.
pub fn line(Difference { path, before, after }: &Difference) -> String {
    let show = |value: &Option<Value>| match value {
        Some(value) => text::shorten(&value.to_string(), SHOWN_BYTES).into_owned(),
        None => "(none)".to_owned(),
    };
    format!("{path}: {} -> {}", show(before), show(after))
}

//! An object's desired state as a plugin gives it, and the request body that the host builds from it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::generated_names::NameGenerator;
use crate::names;
use crate::object::{Key, Kind, Reference};

/// What only the server sets. A plugin may hand these back with an object that it read.
const SERVER_METADATA: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "generateName",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// The labels and annotations that only the host sets.
const HOST_MARKS: [&str; 4] =
    [names::OWNER_LABEL, names::HASH_ANNOTATION, names::PARENT_ANNOTATION, names::ADMITTED_ANNOTATION];

/// Removes the members that are null, which typed languages send for what is unset.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An object with a kind, a name and well-formed metadata, and no null members.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Wanted(Value);

/// As `Value::pointer`, which allocates for each step.
fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/').skip(1).try_fold(object, Value::get)
}

fn text<'a>(object: &'a Value, path: &str) -> Result<Option<&'a str>, String> {
    match at(object, path) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        Some(_) => Err(format!("{} must be a string", path[1..].replace('/', "."))),
    }
}

fn kind_of(object: &Value) -> Result<Kind, String> {
    let part =
        |path| text(object, path)?.ok_or_else(|| "the object needs an apiVersion and a kind".to_owned());
    Ok(Kind::new(part("/apiVersion")?, part("/kind")?))
}

impl Wanted {
    pub(super) fn new(mut object: Value) -> Result<Self, String> {
        drop_nulls(&mut object);
        let kind = kind_of(&object)?;
        text(&object, "/metadata/namespace")?;
        text(&object, "/metadata/name")?.ok_or("the object needs a metadata.name")?;
        let secret_maps = ["/data", "/stringData"].into_iter().filter(|_| kind.is_core("Secret"));
        for path in ["/metadata/labels", "/metadata/annotations"].into_iter().chain(secret_maps) {
            let of_strings =
                |map: &Value| map.as_object().is_some_and(|map| map.values().all(Value::is_string));
            if !at(&object, path).is_none_or(of_strings) {
                return Err(format!("{} must map names to strings", path[1..].replace('/', ".")));
            }
        }
        for list in ["ownerReferences", "finalizers"] {
            if !object["metadata"].get(list).is_none_or(Value::is_array) {
                return Err(format!("metadata.{list} must be a list"));
            }
        }
        Ok(Wanted(object))
    }

    pub(super) fn with_generated_name(mut object: Value, names: &mut NameGenerator) -> Result<Self, String> {
        let (namespace, prefix) =
            (text(&object, "/metadata/namespace")?, text(&object, "/metadata/generateName")?);
        let name = names.generate(&kind_of(&object)?, namespace, prefix);
        json_patch::merge(&mut object, &json!({"metadata": {"name": name}}));
        Wanted::new(object)
    }

    /// The object that it names.
    pub fn reference(&self) -> Reference {
        let part = |path| text(&self.0, path).ok().flatten().map(str::to_owned);
        Reference {
            api_version: part("/apiVersion").unwrap_or_default(),
            kind: part("/kind").unwrap_or_default(),
            namespace: part("/metadata/namespace"),
            name: part("/metadata/name").unwrap_or_default(),
        }
    }

    /// The object as the plugin gave it.
    pub fn value(&self) -> &Value {
        &self.0
    }

    /// Adds what a later action wants of the same object, which wins where they differ.
    pub(super) fn merge(&mut self, later: &Wanted) {
        json_patch::merge(&mut self.0, &later.0);
    }

    /// What to apply at `key`: without the server's fields, and without the host's own marks, which
    /// a copy of another object would carry along.
    pub(super) fn into_body(self, key: &Key, keep_status: bool) -> Value {
        let is_secret = self.0["apiVersion"] == "v1" && self.0["kind"] == "Secret";
        let Value::Object(mut body) = self.0 else { return self.0 };
        if !keep_status {
            body.remove("status");
        }
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            clean_metadata(metadata, key);
        }
        // The server records `stringData` as owned, so a key dropped from it would stay in `data`.
        if is_secret && let Some(Value::Object(plain)) = body.remove("stringData") {
            for (name, text) in plain {
                let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
                body.entry("data").or_insert_with(|| json!({}))[name] = encoded.into();
            }
        }
        Value::Object(body)
    }
}

fn clean_metadata(metadata: &mut Map<String, Value>, key: &Key) {
    metadata.remove("namespace");
    metadata.extend(key.namespace().map(|namespace| ("namespace".to_owned(), namespace.into())));
    metadata.retain(|name, member| match (name.as_str(), member) {
        ("labels" | "annotations", Value::Object(map)) => {
            let kinds = names::kinds_annotation("");
            map.retain(|key, _| !HOST_MARKS.contains(&key.as_str()) && !key.starts_with(&kinds));
            !map.is_empty()
        }
        ("ownerReferences", Value::Array(owners)) => {
            owners.retain(|owner| owner["controller"] != true);
            !owners.is_empty()
        }
        ("finalizers", Value::Array(finalizers)) => {
            let ours = [names::finalizer(""), names::children_finalizer("")];
            finalizers.retain(|held| {
                !ours.iter().any(|ours| held.as_str().is_some_and(|held| held.starts_with(ours)))
            });
            !finalizers.is_empty()
        }
        (name, _) => !SERVER_METADATA.contains(&name),
    });
}

/// The least body that names an object.
pub(super) fn bare(kind: &Kind, key: &Key) -> Value {
    let mut body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": key.name}});
    if let Some(namespace) = key.namespace() {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_that_was_read_loses_what_is_not_the_plugins_to_set() {
        let read = json!({
            "apiVersion": "v1", "kind": "Secret", "status": {"a": 1}, "type": null,
            "metadata": {
                "name": "s", "namespace": "old", "uid": "u", "resourceVersion": "9", "creationTimestamp": "then",
                "labels": {names::OWNER_LABEL: "someone"}, "finalizers": ["tholepin.dev/a", "other/b"],
                "ownerReferences": [{"uid": "x", "controller": true}],
            },
            "data": {"kept": "YQ=="}, "stringData": {"plain": "b"},
        });
        let body = Wanted::new(read).unwrap().into_body(&Key::new(Some("new"), "s"), false);
        let expected = json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"kept": "YQ==", "plain": "Yg=="},
            "metadata": {"name": "s", "namespace": "new", "finalizers": ["other/b"]},
        });
        assert_eq!(body, expected);
    }

    #[test]
    fn a_malformed_object_is_refused_with_its_field() {
        let error = |object| Wanted::new(object).unwrap_err();
        assert_eq!(error(json!([])), "the object needs an apiVersion and a kind");
        assert_eq!(
            error(json!({"apiVersion": "v1", "kind": "Pod", "metadata": 1})),
            "the object needs a metadata.name"
        );
        let labelled =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"n": 1}}});
        assert_eq!(error(labelled), "metadata.labels must map names to strings");
    }
}

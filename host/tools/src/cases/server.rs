//! Does to a case's objects what the API server would have done.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Key, Kind, Object};

use super::format::{Case, Given};
use super::world::{Kinds, World};

pub(super) struct Server {
    pub kinds: Kinds,
    pub time: String,
}

impl Server {
    pub fn new(case: &Case, manifest: &Manifest) -> Result<Server, String> {
        Ok(Server { kinds: Kinds::new(case, manifest)?, time: case.time().to_string() })
    }

    /// `given` as it is before it is first stored. It may have a `generateName` in place of a name.
    pub fn decode(&self, given: &Given, namespace: &str) -> Result<Value, String> {
        let mut value = Value::Object(given.clone());
        let object = unstored(&value)?;
        let kind = object.kind();
        let resource =
            self.kinds.get(&kind).ok_or_else(|| format!("`kinds` says that {kind} is not installed"))?;
        let namespace = object.key().namespace().or(Some(namespace)).filter(|_| resource.namespaced);
        for map in ["labels", "annotations"] {
            let mut entries = value["metadata"].get(map).and_then(Value::as_object).into_iter().flatten();
            if let Some((name, _)) = entries.find(|(_, entry)| !entry.is_string()) {
                return Err(format!("metadata.{map}.{name} must be text: put it in quotes"));
            }
        }
        let mut change = json!({"metadata": {"namespace": namespace}});
        if let Some(plain) =
            value.get("stringData").and_then(Value::as_object).filter(|_| kind.is_core("Secret"))
        {
            change["stringData"] = Value::Null;
            for (name, text) in plain {
                let text = text
                    .as_str()
                    .ok_or_else(|| format!("stringData.{name} must be text: put it in quotes"))?;
                change["data"][name] = BASE64_STANDARD.encode(text).into();
            }
        }
        json_patch::merge(&mut value, &change);
        Ok(value)
    }

    /// `given` as it is once it is stored.
    pub fn admit(&self, given: &Given, namespace: &str) -> Result<Value, String> {
        let mut value = self.decode(given, namespace)?;
        let object = stored(&value)?;
        let uid = uid(&object.kind(), object.key());
        fill(&mut value, json!({"uid": uid, "resourceVersion": "1", "creationTimestamp": self.time}));
        Ok(value)
    }

    /// Puts a case's `objects` into `world`.
    pub fn store(&self, objects: &[Given], namespace: &str, world: &mut World) -> Result<(), String> {
        objects.iter().enumerate().try_for_each(|(index, given)| {
            let object = self.admit(given, namespace).and_then(|value| stored(&value));
            object
                .and_then(|object| world.insert(object))
                .map_err(|cause| format!("objects[{index}]: {cause}"))
        })
    }
}

/// Gives an object each of these fields of `metadata` that it lacks.
pub(super) fn fill(object: &mut Value, defaults: Value) {
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if object["metadata"][name].is_null() {
            object["metadata"][name] = default.clone();
        }
    }
}

/// Expectations may hold it, so it can never change.
fn uid(kind: &Kind, key: &Key) -> String {
    let hash = hex::encode(Sha256::digest(format!("{}/{}/{key}", kind.group(), kind.kind)));
    [&hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], &hash[20..32]].join("-")
}

fn check_texts(value: &Value, paths: [&str; 3]) -> Result<(), String> {
    let missing = paths.into_iter().find(|path| !value.pointer(path).is_some_and(Value::is_string));
    missing.map_or(Ok(()), |path| Err(format!("it needs {}, as text", path[1..].replace('/', "."))))
}

pub(super) fn stored(value: &Value) -> Result<Arc<Object>, String> {
    check_texts(value, ["/apiVersion", "/kind", "/metadata/name"])?;
    Object::from_value(value).map(Arc::new).map_err(|error| error.to_string())
}

/// As [`stored`], for an object that may have only a `generateName`.
pub(super) fn unstored(value: &Value) -> Result<Arc<Object>, String> {
    if !value["metadata"]["name"].is_null() || value["metadata"]["generateName"].is_null() {
        return stored(value);
    }
    check_texts(value, ["/apiVersion", "/kind", "/metadata/generateName"])?;
    let [api_version, kind] = ["apiVersion", "kind"].map(|name| value[name].as_str().unwrap_or_default());
    let object = Object::parse_unnamed(&Kind::new(api_version, kind), &value.to_string());
    object.map(Arc::new).map_err(|error| error.to_string())
}

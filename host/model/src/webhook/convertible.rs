//! An object on its way through conversions. It stays text, and the host keeps its metadata.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::object::{Key, Kind};

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The parts of the metadata that a conversion may change.
const CHANGEABLE: [&str; 2] = ["labels", "annotations"];

/// An object that is being converted. It has no `managedFields`, which the API server restores.
#[derive(Clone)]
pub struct Convertible {
    kind: Kind,
    json: Box<RawValue>,
}

fn split(text: &str) -> serde_json::Result<(Members<'_>, Option<Members<'_>>)> {
    let members: Members = serde_json::from_str(text)?;
    let metadata = members.get("metadata").map(|raw| serde_json::from_str(raw.get())).transpose()?;
    Ok((members, metadata.flatten()))
}

impl Convertible {
    /// Reads an object that names its kind. It may be a partial one, as server-side apply converts those.
    pub fn parse(text: &str) -> serde_json::Result<Convertible> {
        let (members, metadata) = split(text)?;
        let part = |name| {
            let raw = members.get(name).ok_or_else(|| serde::de::Error::missing_field(name))?;
            String::deserialize(*raw)
        };
        let kind = Kind { api_version: part("apiVersion")?, kind: part("kind")? };
        let mut metadata = metadata.unwrap_or_default();
        metadata.remove("managedFields");
        Convertible::join(kind, members, &metadata)
    }

    fn join(kind: Kind, members: Members, metadata: &Members) -> serde_json::Result<Convertible> {
        let own = [to_raw_value(&kind.api_version)?, to_raw_value(&kind.kind)?, to_raw_value(metadata)?];
        let mut members: Members = members;
        members.extend(
            ["apiVersion", "kind", "metadata"]
                .map(String::from)
                .into_iter()
                .zip(own.iter().map(|raw| &**raw)),
        );
        Ok(Convertible { json: to_raw_value(&members)?, kind })
    }

    /// The object that a plugin has made of this one at `api_version`, with this one's identity.
    pub fn replaced(&self, converted: &str, api_version: &str) -> serde_json::Result<Convertible> {
        let (mut metadata, (members, changed)) =
            (split(self.json())?.1.unwrap_or_default(), split(converted)?);
        if let Some(mut changed) = changed {
            metadata.retain(|name, _| !CHANGEABLE.contains(&name.as_str()));
            changed.retain(|name, value| CHANGEABLE.contains(&name.as_str()) && value.get() != "null");
            metadata.append(&mut changed);
        }
        Convertible::join(Kind::new(api_version, &self.kind.kind), members, &metadata)
    }

    /// Its kind, at its present version.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Its text.
    pub fn json(&self) -> &str {
        self.json.get()
    }

    /// Its text, for a document that holds it.
    pub fn raw(&self) -> &RawValue {
        &self.json
    }

    /// Its namespace and name, for a message.
    pub fn key(&self) -> Key {
        let metadata = split(self.json()).ok().and_then(|(_, metadata)| metadata).unwrap_or_default();
        let part = |name| metadata.get(name).and_then(|raw| String::deserialize(*raw).ok());
        Key::new(part("namespace").as_deref(), &part("name").unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn converted(result: Value) -> Value {
        let metadata = json!({"name": "a", "uid": "1", "labels": {"x": "y"}, "managedFields": [{}]});
        let object = json!({"apiVersion": "a.dev/v1", "kind": "A", "metadata": metadata, "old": 1});
        let object = Convertible::parse(&object.to_string()).unwrap();
        serde_json::from_str(object.replaced(&result.to_string(), "a.dev/v2").unwrap().json()).unwrap()
    }

    #[test]
    fn only_labels_and_annotations_of_the_metadata_can_change() {
        let result = json!({"kind": "B", "metadata": {"name": "b", "annotations": {"k": "v"}}, "new": 2});
        let metadata = json!({"name": "a", "uid": "1", "annotations": {"k": "v"}});
        assert_eq!(
            converted(result),
            json!({"apiVersion": "a.dev/v2", "kind": "A", "metadata": metadata, "new": 2})
        );
    }

    #[test]
    fn a_result_without_metadata_keeps_it_all() {
        assert_eq!(converted(json!({}))["metadata"], json!({"name": "a", "uid": "1", "labels": {"x": "y"}}));
    }

    #[test]
    fn what_is_no_object_is_refused() {
        assert!(Convertible::parse(r#"{"kind": "A"}"#).is_err());
        let object = Convertible::parse(r#"{"apiVersion": "a.dev/v1", "kind": "A"}"#).unwrap();
        assert!(
            ["[]", "{", r#"{"metadata": 1}"#].iter().all(|text| object.replaced(text, "a.dev/v2").is_err())
        );
    }
}

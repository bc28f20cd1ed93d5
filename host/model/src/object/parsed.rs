//! One state of one object: its JSON text, and where in that text its metadata is.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::kind::{Key, Kind};
use super::managers::Managers;
use super::members::{Members, Metadata, unquoted};
use super::outline::pairs;
use super::repeated::Repeated;
use crate::names;

/// A stretch of an object's JSON text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Stretch(u32, u32);

/// The owner that an object names as its controller.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner<'a> {
    /// The owner's API version.
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    /// The owner's kind.
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    /// The owner's name.
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    /// The owner's uid.
    pub uid: &'a str,
    controller: Option<bool>,
}

fn controller_in(owners: &str) -> Option<Owner<'_>> {
    serde_json::from_str::<Vec<Owner>>(owners).ok()?.into_iter().find(|owner| owner.controller == Some(true))
}

/// An immutable copy of one object at one resourceVersion.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    json: Box<str>,
    key: Key,
    managers: Managers,
    generation: i64,
    /// From the start to the end of `metadata`, which comes before all but the kind.
    head: Stretch,
    uid: Stretch,
    resource_version: Stretch,
    labels: Stretch,
    annotations: Stretch,
    finalizers: Stretch,
    owners: Stretch,
    controller_uid: Stretch,
    deleting: bool,
}

/// An object as a part of a larger text, such as a list. Decoding that text into this reads the object only once.
pub struct Embedded<'a>(Members<'a, Metadata<'a>>);

impl<'de: 'a, 'a> Deserialize<'de> for Embedded<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Members::<Metadata<'de>>::deserialize(deserializer).map(Embedded)
    }
}

impl Embedded<'_> {
    /// As [`Object::parse`].
    pub fn into_object(self, kind: &Kind) -> serde_json::Result<Object> {
        Object::read(kind, self.0, None)
    }
}

impl Object {
    /// Reads an object of `kind`, whatever kind its text names: the items of a list name none.
    pub fn parse(kind: &Kind, text: &str) -> serde_json::Result<Object> {
        Object::read(kind, serde_json::from_str(text)?, None)
    }

    /// The same for an object under admission, which may have no name yet.
    pub fn parse_unnamed(kind: &Kind, text: &str) -> serde_json::Result<Object> {
        Object::read(kind, serde_json::from_str(text)?, Some(String::new()))
    }

    fn read(
        kind: &Kind,
        mut members: Members<Metadata>,
        default_name: Option<String>,
    ) -> serde_json::Result<Object> {
        members.texts.retain(|(name, _)| !matches!(unquoted(name), "apiVersion" | "kind"));
        let metadata = members.inner.take().unwrap_or_default();
        let name = metadata
            .string("name")?
            .or(default_name)
            .ok_or_else(|| serde::de::Error::missing_field("metadata.name"))?;

        thread_local!(static NAMESPACE: Repeated = Repeated::default());
        let namespace = metadata.string("namespace")?.filter(|namespace| !namespace.is_empty());
        let namespace = namespace.map(|namespace| NAMESPACE.with(|last| last.share(&namespace)));

        let start =
            [r#"{"apiVersion":""#, &kind.api_version, r#"","kind":""#, &kind.kind, r#"","metadata":{"#];
        // The exact length is allocated, because shrinking a buffer would fragment the heap around a
        // long-lived object.
        let length = start.iter().map(|part| part.len()).sum::<usize>() + 1;
        let mut json = String::with_capacity(length + metadata.written_length() + members.written_length());
        json.extend(start);
        let mut object = Object {
            json: Box::default(),
            key: Key { namespace, name: (*name).into() },
            managers: Managers::default(),
            generation: metadata.get("generation").and_then(|number| number.parse().ok()).unwrap_or(0),
            head: Stretch::default(),
            uid: Stretch::default(),
            resource_version: Stretch::default(),
            labels: Stretch::default(),
            annotations: Stretch::default(),
            finalizers: Stretch::default(),
            owners: Stretch::default(),
            controller_uid: Stretch::default(),
            deleting: metadata.get("deletionTimestamp").is_some(),
        };
        for (name, value) in &metadata.texts {
            json.extend([if json.ends_with('{') { "" } else { "," }, name, ":"]);
            let stretch = Stretch(json.len() as u32, (json.len() + value.len()) as u32);
            json.push_str(value);
            match unquoted(name) {
                "uid" => object.uid = stretch,
                "resourceVersion" => object.resource_version = stretch,
                "labels" => object.labels = stretch,
                "annotations" => object.annotations = stretch,
                "finalizers" => object.finalizers = stretch,
                "ownerReferences" => object.owners = stretch,
                _ => {}
            }
        }
        json.push('}');
        object.head = Stretch(0, json.len() as u32);
        for (name, value) in &members.texts {
            json.extend([",", name, ":", value]);
        }
        json.push('}');
        object.json = json.into();

        if let Some(uid) = object.controller().map(|owner| owner.uid) {
            let start = uid.as_ptr().addr() - object.json.as_ptr().addr();
            object.controller_uid = Stretch(start as u32, (start + uid.len()) as u32);
        }
        object.managers = Managers::new(&metadata.inner.unwrap_or_default(), object.controller_uid());
        Ok(object)
    }

    /// Reads an object that names its own kind.
    pub fn from_value(value: &Value) -> serde_json::Result<Object> {
        let part = |name| value[name].as_str().ok_or_else(|| serde::de::Error::missing_field(name));
        let kind = Kind::new(part("apiVersion")?, part("kind")?);
        kind.check().map_err(serde::de::Error::custom)?;
        Object::parse(&kind, &value.to_string())
    }

    /// What is known of its `managedFields`: our entries, and of the others what decisions rest on.
    pub fn managed_fields(&self) -> Vec<Value> {
        self.managers.entries(self.controller_uid())
    }

    /// The same object with these `managedFields`, which its text does not hold.
    pub fn with_managed_fields(self, entries: &[Value]) -> serde_json::Result<Object> {
        let text = serde_json::to_string(entries)?;
        let managers = Managers::new(&serde_json::from_str::<Vec<_>>(&text)?, self.controller_uid());
        Ok(Object { managers, ..self })
    }

    fn text(&self, stretch: Stretch) -> &str {
        self.json.get(stretch.0 as usize..stretch.1 as usize).unwrap_or_default()
    }

    /// The object as JSON, without `managedFields`.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The object's kind and `metadata` alone, as JSON.
    pub fn metadata_json(&self) -> String {
        format!("{}}}", self.text(self.head))
    }

    /// Its text up to the end of `metadata`, in two parts, with or without the resourceVersion between them.
    pub(crate) fn head(&self, with_resource_version: bool) -> [&str; 2] {
        let (head, Stretch(start, end)) = (self.text(self.head), self.resource_version);
        let before = self.text(Stretch(0, start)).strip_suffix(r#""resourceVersion":"#);
        let Some(before) = before.filter(|_| !with_resource_version) else { return [head, ""] };
        let after = self.text(Stretch(end, self.head.1));
        match before.strip_suffix(',') {
            Some(before) => [before, after],
            None => [before, after.trim_start_matches(',')],
        }
    }

    /// Whether `other` differs from it in nothing but its status and its resourceVersion.
    pub fn differs_only_in_status(&self, other: &Object) -> bool {
        let [own, others] =
            [self, other].map(|object| pairs(object.body()).filter(|(name, _)| *name != "status"));
        self.head(false) == other.head(false) && own.eq(others)
    }

    /// Its text after `metadata`.
    fn body(&self) -> &str {
        &self.json[self.head.1 as usize..]
    }

    /// The object as a tree. It fails only on one that is nested too deeply.
    pub fn value(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.json)
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        let mut strings = self.json.split('"').skip(3).step_by(4);
        Kind::new(strings.next().unwrap_or_default(), strings.next().unwrap_or_default())
    }

    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its uid.
    pub fn uid(&self) -> &str {
        unquoted(self.text(self.uid))
    }

    /// Its resource version.
    pub fn resource_version(&self) -> &str {
        unquoted(self.text(self.resource_version))
    }

    /// Its generation, or 0 for a kind that counts none.
    pub fn generation(&self) -> i64 {
        self.generation
    }

    /// Whether it has a deletion timestamp.
    pub fn is_deleting(&self) -> bool {
        self.deleting
    }

    /// Who wrote it.
    pub fn managers(&self) -> &Managers {
        &self.managers
    }

    /// The strings of a stretch in which none can hold a quote, as labels and finalizers cannot.
    fn strings(&self, stretch: Stretch) -> impl Iterator<Item = &str> {
        self.text(stretch).split('"').skip(1).step_by(2)
    }

    /// Its labels' keys and values.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut strings = self.strings(self.labels);
        std::iter::from_fn(move || Some((strings.next()?, strings.next()?)))
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Its annotations.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        serde_json::from_str(self.text(self.annotations)).unwrap_or_default()
    }

    /// The value of one annotation.
    pub fn annotation(&self, key: &str) -> Option<String> {
        let annotations = Some(self.text(self.annotations)).filter(|text| text.contains(key))?;
        serde_json::from_str::<Members>(annotations).ok()?.string(key).ok()?
    }

    /// Whether its user has asked that it not be reconciled.
    pub fn is_paused(&self) -> bool {
        self.annotation(names::PAUSED_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Its annotations as JSON, or nothing.
    pub fn annotations_json(&self) -> &str {
        self.text(self.annotations)
    }

    /// Whether `other` has the same annotations.
    pub fn same_annotations(&self, other: &Object) -> bool {
        self.annotations_json() == other.annotations_json()
    }

    /// Its finalizers, in order.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.strings(self.finalizers)
    }

    /// Whether it has this finalizer.
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers().any(|held| held == finalizer)
    }

    /// The owner that it names as its controller.
    pub fn controller(&self) -> Option<Owner<'_>> {
        Some(self.text(self.owners)).filter(|owners| !owners.is_empty()).and_then(controller_in)
    }

    /// The uid of its controller.
    pub fn controller_uid(&self) -> Option<&str> {
        Some(self.text(self.controller_uid)).filter(|uid| !uid.is_empty())
    }

    /// The uids that it names as its parent's: in the controller reference and the tracking label.
    pub fn owner_uids(&self) -> impl Iterator<Item = &str> {
        self.controller_uid().into_iter().chain(self.label(names::OWNER_LABEL))
    }

    /// What a list by owner finds it under: [`Object::owner_uids`], and the hash of its parent's name.
    pub fn owner_terms(&self) -> impl Iterator<Item = &str> {
        // Neither the key nor the value can hold a quote, and one inside another value is escaped.
        let by_name = self.text(self.annotations).split_once(r#""tholepin.dev/parent":""#);
        self.owner_uids().chain(by_name.and_then(|(_, value)| value.split(['.', '"']).next()))
    }

    /// The same object as `kind`, another version of its own, would serve it with no conversion.
    pub fn at_version(&self, kind: &Kind) -> serde_json::Result<Object> {
        Ok(Object { managers: self.managers.clone(), ..Object::parse(kind, &self.json)? })
    }

    /// The same object with the `managedFields` of `other`, which it is a conversion of.
    pub fn with_managers_of(&self, other: &Object) -> Object {
        Object { managers: other.managers.clone(), ..self.clone() }
    }

    /// The JSON at a dotted path.
    pub fn json_at(&self, path: &str) -> Option<&str> {
        let is_in_head = matches!(path.split('.').next(), Some("apiVersion" | "kind" | "metadata"));
        path.split('.').try_fold(if is_in_head { &self.json } else { self.body() }, |json, name| {
            pairs(json)
                .find(|(known, _)| *known == name)
                .map(|(_, value)| value)
                .filter(|value| *value != "null")
        })
    }

    /// The value at a dotted path, as a field selector sees it: text, and empty when it is not set.
    pub fn field(&self, path: &str) -> String {
        match self.json_at(path) {
            Some(json) if json.starts_with('"') => serde_json::from_str(json).unwrap_or_default(),
            Some(json) => json.to_owned(),
            None => String::new(),
        }
    }

    /// About how many bytes of memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Object>() + self.json.len() + self.managers.size() + self.key.name.len()
    }
}

/// Names the object and no more, so that a Secret's values cannot reach a log by way of `{:?}`.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}@{}", self.kind(), self.key, self.resource_version())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Object {
        let owns_reference = json!({"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"p-1\"}": {}}}});
        let item = json!({
            "metadata": {
                "name": "web", "namespace": "team", "uid": "u-1", "resourceVersion": "7", "generation": 3,
                "labels": {"app": "web", "empty": ""},
                "annotations": {"note": "a \"quoted\"\nline"},
                "finalizers": ["a/b", "c/d"],
                "ownerReferences": [
                    {"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "uid": "other"},
                    {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "uid": "p-1", "controller": true},
                ],
                "managedFields": [
                    {"manager": "tholepin/a", "operation": "Apply", "fieldsV1": owns_reference},
                    {"manager": "kubelet", "operation": "Update", "subresource": "status", "fieldsV1": {"f:status": {}}},
                ],
            },
            "spec": {"nodeName": "n1", "priority": 9007199254740993u64},
        });
        Object::parse(&Kind::new("v1", "Pod"), &item.to_string()).unwrap()
    }

    #[test]
    fn a_list_item_gains_its_kind_and_loses_its_managed_fields() {
        let value = pod().value().unwrap();
        assert_eq!((&value["apiVersion"], &value["kind"]), (&json!("v1"), &json!("Pod")));
        assert_eq!(value["metadata"].get("managedFields"), None);
        assert_eq!(value["spec"]["priority"], json!(9007199254740993u64));
        assert_eq!(pod().kind(), Kind::new("v1", "Pod"));
    }

    #[test]
    fn the_header_is_read_from_the_text() {
        let pod = pod();
        assert_eq!(
            (pod.key().to_string().as_str(), pod.uid(), pod.resource_version()),
            ("team/web", "u-1", "7")
        );
        assert_eq!(pod.labels().collect::<Vec<_>>(), [("app", "web"), ("empty", "")]);
        assert_eq!(pod.annotation("note").unwrap(), "a \"quoted\"\nline");
        assert_eq!(pod.finalizers().collect::<Vec<_>>(), ["a/b", "c/d"]);
        assert_eq!(pod.controller_uid(), Some("p-1"));
        assert_eq!(
            (pod.field("spec.nodeName"), pod.field("spec.absent.deeper")),
            ("n1".into(), String::new())
        );
        assert_eq!(serde_json::from_str::<Value>(&pod.metadata_json()).unwrap().get("spec"), None);
    }

    #[test]
    fn only_our_managers_keep_their_fields() {
        let pod = pod();
        let entries: Vec<_> =
            pod.managers().iter().map(|m| (m.name, m.owns_controller, m.fields.is_some())).collect();
        assert_eq!(entries, [("tholepin/a", true, true), ("kubelet", false, false)]);
    }

    #[test]
    fn what_is_known_of_the_managers_survives_being_saved() {
        let bare = Object::parse(&pod().kind(), pod().json()).unwrap();
        assert_eq!(bare.with_managed_fields(&pod().managed_fields()).unwrap(), pod());
    }

    #[test]
    fn a_deeply_nested_object_is_kept_and_fails_only_as_a_tree() {
        let text =
            format!(r#"{{"metadata":{{"name":"deep"}},"spec":{}{}}}"#, "[".repeat(9000), "]".repeat(9000));
        assert!(Object::parse(&Kind::new("v1", "Pod"), &text).unwrap().value().is_err());
    }
}

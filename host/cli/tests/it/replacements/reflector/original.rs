//! The requests that the original sends, and what it needs to see in a mirror.

use super::cluster::{PREFIX, annotated, annotation};
use crate::harness::*;

/// A plain create or patch, under a field manager that is not the plugin's.
const MANAGER: &str = "?fieldManager=original";

fn address(object: &Value) -> String {
    format!("{}/{}", object["metadata"]["namespace"].as_str().unwrap(), name_of(object))
}

fn marks(source: &Value, automatic: &str) -> Value {
    json!({
        "auto-reflects": automatic,
        "reflects": address(source),
        "reflected-version": source["metadata"]["resourceVersion"],
        "reflected-at": "2025-03-01T10:20:30.1234567+00:00",
    })
}

/// Creates an automatic mirror.
pub fn create(api: &Api, source: &Value) -> Value {
    let content = json!({"type": source["type"], "data": source["data"], "binaryData": source["binaryData"]});
    let fields = merged(json!({}), annotated(marks(source, "True"), content));
    let mirror = Kind::of(source).object(name_of(source), fields);
    let path = api.path(Kind::of(source), "") + MANAGER;
    api.send("POST", &path, Some(("application/json", &mirror))).unwrap()
}

/// Replaces the annotations and the data of a mirror.
pub fn update(api: &Api, name: &str, source: &Value, automatic: &str) -> Value {
    let marked = merged(api.get(Kind::of(source), name), annotated(marks(source, automatic), json!({})));
    let patch = json!([
        {"op": "replace", "path": "/metadata/annotations", "value": marked["metadata"]["annotations"]},
        {"op": "add", "path": "/data", "value": source["data"]},
    ]);
    let path = api.path(Kind::of(source), name) + MANAGER;
    api.send("PATCH", &path, Some(("application/json-patch+json", &patch))).unwrap()
}

/// The original would take `mirror` for an up-to-date one of `source`, and nothing else holds on to it.
#[track_caller]
pub fn assert_recognises(mirror: &Value, source: &Value, automatic: &str) {
    let time = annotation(mirror, "reflected-at");
    assert!(
        time.parse::<jiff::Timestamp>().is_ok() && time.ends_with("+00:00") && time.len() == 33,
        "{time}"
    );
    let expected = annotated(merged(marks(source, automatic), json!({"reflected-at": time})), json!({}));
    let mut found = mirror["metadata"]["annotations"].clone();
    found.as_object_mut().unwrap().retain(|key, _| key.starts_with(PREFIX) || key.contains("tholepin"));
    assert_eq!(found, expected["metadata"]["annotations"]);
    for field in ["finalizers", "ownerReferences", "labels"] {
        assert_eq!(mirror["metadata"][field], Value::Null, "{field}");
    }
}

//! Direct mode. The script plugin tests the host's side in every run. The long tests in [`wrapped`] and
//! [`jobset`] run real controller-runtime controllers, which take minutes to compile.

mod jobset;
mod native;
mod requests;
mod routing;
mod shadow;
mod wrapped;

use crate::harness::*;

/// A controller for Things that may write ConfigMaps, Secrets, and Things with their status.
fn controller() -> Value {
    let verbs = json!({"verbs": ["create", "update", "patch", "delete", "deletecollection"]});
    let things = THING.with(json!({"verbs": ["update", "patch"], "subresources": ["status"]}));
    json!({"mode": "direct", "for": THING, "writes": [CONFIG_MAP.with(verbs.clone()), SECRET.with(verbs), things]})
}

const HERE: &str = "${object.metadata.namespace}";

/// A step that sends a request about the object `name` in the reconciled one's namespace.
fn send(verb: &str, kind: Kind, name: &str, more: Value) -> Value {
    merged(json!({"send": kind.with(json!({"verb": verb, "namespace": HERE, "name": name}))}), more)
}

fn create(object: Value, name_of_reply: &str) -> Value {
    send("create", Kind::of(&object), "", json!({"body": object, "as": name_of_reply}))
}

fn merge(kind: Kind, name: &str, patch: Value) -> Value {
    send("patch", kind, name, json!({"send": {"patchType": "merge"}, "body": patch}))
}

fn get(kind: Kind, name: &str, name_of_object: &str) -> Value {
    json!({"get": kind.with(json!({"namespace": HERE, "name": name})), "as": name_of_object})
}

/// The text after `start` of each line that the plugin has logged with it.
fn said(host: &Host, start: &str) -> Vec<String> {
    let lines = host.logged(json!({"message": start}));
    lines.iter().filter_map(|line| Some(line["message"].as_str()?.strip_prefix(start)?.to_owned())).collect()
}

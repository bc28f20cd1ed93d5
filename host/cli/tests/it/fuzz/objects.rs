//! What comes from the API server and from plugins.

use std::sync::Arc;

use async_trait::async_trait;
use futures::executor::block_on;
use tholepin_cluster::Lines;
use tholepin_model::failure::Failure;
use tholepin_model::fields;
use tholepin_model::inputs::{ControllerConfig, Inputs, Request, Response, Subject};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Key, Kind, Object, Query, Resource, Selector};
use tholepin_model::plan::{self, Plan, StatusSchema};
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Secrets;
use tholepin_model::snapshot::Snapshot;
use tholepin_model::spec::Spec;
use tholepin_model::units::{Size, Span};

use super::samples;
use crate::harness::{CONFIG_MAP, POD, SECRET, Value, json};

targets! {
    selector: 5000, samples(["app=web,!old", "a.example/tier in (a, b),x notin (c),y != z,w", "a==b"]);
    units: 5000, samples(["1h30m", "1.5s", "250ms", "128Mi", "1.5G", "1e6"]);
    object_header: 2000, samples([stored("Pod", "p")]);
    managed_fields: 2000, samples([json!([stored("Pod", "p"), stored("Pod", "p")["metadata"]["managedFields"][0]["fieldsV1"]])]);
    field_path: 2000, samples(["spec.nodeName", "metadata.labels.app", "status.ready"]);
    watch_lines: 2000, samples(["{\"type\":\"ADDED\"}\n\n{\"type\":\"DELETED\"}\r\n \n{\"type\":"]);
    manifest: 2000, samples([full_manifest()]);
    actions: 2000, samples(every_action());
    masking: 2000, samples([json!({"secret": stored("Secret", "s"), "text": "hunter2 and aHVudGVyMg==", "value": "Bearer abcdefghijklmn"})]);
}

/// An object as the server sends it, which is the plugin `test`'s child of the Pod `p`.
fn stored(kind: &str, name: &str) -> Value {
    let owned = json!({
        "f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"u\"}": {}}, "f:finalizers": {"v:\"a/b\"": {}}},
        "f:spec": {"f:ports": {"k:{\"port\":80}": {".": {}, "f:port": {}}}},
    });
    json!({
        "apiVersion": "v1", "kind": kind,
        "metadata": {
            "name": name, "namespace": "n", "uid": "u", "resourceVersion": "7", "generation": 2,
            "labels": {"app": "web"}, "annotations": {"note": "a \"b\""}, "finalizers": ["a/b"],
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u", "controller": true}],
            "managedFields": [
                {"manager": "tholepin/test", "operation": "Apply", "fieldsV1": owned},
                {"manager": "kubelet", "operation": "Update", "subresource": "status", "fieldsV1": {"f:status": {}}},
            ],
        },
        "data": {"password": "aHVudGVyMg=="},
        "spec": {"nodeName": "n1", "ports": [{"port": 80}, {"port": 81}]},
        "status": {"ready": true, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn selector(input: &[u8]) -> bool {
    let Ok(selector) = String::from_utf8_lossy(input).parse::<Selector>() else { return false };
    // Only a label selector is sent to the server as text.
    if selector.check_for_labels().is_ok() {
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    true
}

fn units(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let span = text.parse::<Span>().inspect(|span| assert_eq!(span.to_string().parse(), Ok(*span)));
    let size = text.parse::<Size>().inspect(|size| assert_eq!(size.to_string().parse(), Ok(*size)));
    span.is_ok() || size.is_ok()
}

fn object_header(input: &[u8]) -> bool {
    let (kind, text) = (Kind::new("v1", "Pod"), String::from_utf8_lossy(input));
    let Ok(object) = Object::parse(&kind, &text) else { return false };
    let _ = (object.labels().count(), object.finalizers().count(), object.annotations(), object.is_paused());
    let _ = (object.owner_uids().count(), object.annotation("note"), object.uid(), object.resource_version());
    let again = Object::parse(&kind, object.json()).unwrap();
    assert_eq!((again.json(), again.key(), again.kind()), (object.json(), object.key(), kind));
    let _ = again.with_managed_fields(&object.managed_fields());
    serde_json::from_str::<serde::de::IgnoredAny>(&object.metadata_json()).unwrap();
    if let Ok(Value::Object(given)) = serde_json::from_str(&text) {
        assert_eq!(object.value().unwrap().get("spec"), given.get("spec"));
    }
    true
}

fn managed_fields(input: &[u8]) -> bool {
    let Ok((live, mut owned)) = serde_json::from_slice::<(Value, Value)>(input) else { return false };
    let part = fields::extract(&live, &owned);
    let entry = json!({"manager": "tholepin/a", "operation": "Apply", "fieldsV1": {"f:spec": owned}});
    for (wanted, live) in [(&part, &live), (&live, &part)] {
        let text = json!({"metadata": {"name": "a", "managedFields": [entry]}, "spec": live}).to_string();
        let object = Object::parse(&Kind::new("v1", "Pod"), &text).unwrap();
        fields::is_applied(&json!({"spec": wanted}), &object, "tholepin/a", "");
    }
    let before = owned.clone();
    fields::unite(&mut owned, &before);
    assert_eq!(owned, before);
    true
}

fn field_path(input: &[u8]) -> bool {
    let (path, object) = (String::from_utf8_lossy(input), Object::from_value(&stored("Pod", "p")).unwrap());
    let tree = object.value().unwrap();
    let expected = path.split('.').try_fold(&tree, |value, name| value.get(name));
    assert_eq!(object.json_at(&path).map(|json| serde_json::from_str(json).unwrap()).as_ref(), expected);
    assert_eq!(object.field(&path).is_empty(), expected.is_none());
    expected.is_some()
}

fn watch_lines(input: &[u8]) -> bool {
    let is_event = |line: &&[u8]| line.ends_with(b"\n") && !line.trim_ascii().is_empty();
    let expected: Vec<&[u8]> = input.split_inclusive(|byte| *byte == b'\n').filter(is_event).collect();
    for frame in [1, 2, 7, 64, usize::MAX] {
        let (mut lines, mut given) = (Lines::default(), Vec::new());
        for bytes in input.chunks(frame) {
            lines.push(bytes);
            given.extend(std::iter::from_fn(|| lines.pop()));
        }
        assert_eq!(given, expected);
    }
    !expected.is_empty()
}

fn full_manifest() -> Value {
    let labels = json!({"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]});
    let annotations = json!({"matchLabels": {"note": "b"}});
    let parents = json!({"labels": labels, "annotations": annotations, "fields": {"spec.nodeName": "n1"}, "triggers": ["labels"]});
    json!({"endpoints": [{"name": "api"}], "controllers": [{
        "for": POD.with(parents), "owns": [CONFIG_MAP], "failureCondition": "Ready", "resync": "1m", "finalizer": true,
        "writes": [SECRET.with(json!({"verbs": ["apply", "patch", "delete"], "subresources": ["status"], "optional": true}))],
    }]})
}

fn manifest(input: &[u8]) -> bool {
    let Ok(manifest) = Manifest::parse(&String::from_utf8_lossy(input)) else { return false };
    ControllerConfig::all("test", &manifest, &Spec::default());
    assert_eq!(Manifest::parse(&json!(manifest).to_string()), Ok(manifest));
    true
}

/// A cluster in which everything exists, and is a child.
struct Crowded;

#[async_trait]
impl Inputs for Crowded {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        Ok(Some(Arc::new(Resource {
            kind: kind.clone(),
            plural: "all".into(),
            namespaced: true,
            has_status: true,
        })))
    }

    async fn get(&self, kind: &Kind, key: &Key, _: bool) -> Result<Option<Arc<Object>>, Failure> {
        Ok(Object::from_value(&stored(&kind.kind, &key.name)).ok().map(Arc::new))
    }

    async fn list(&self, kind: &Kind, _: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        Ok(self.get(kind, &Key::new(Some("n"), "listed"), false).await?.into_iter().collect())
    }

    async fn ask(&self, _: &tholepin_model::question::ApiQuestion) -> Result<serde_json::Value, Failure> {
        Ok(serde_json::Value::Null)
    }

    async fn fetch(&self, _: Request) -> Result<Result<Response, String>, Failure> {
        Ok(Err("no reply".into()))
    }
}

/// Calls of the contract, each as its name and arguments.
fn every_action() -> Vec<Value> {
    let (child, secret) = (stored("ConfigMap", "c"), SECRET.named("s"));
    let plain = SECRET.object("s", json!({"data": {"a": "YQ=="}, "stringData": {"b": "c"}}));
    let operations = json!([{"op": "add", "path": "/data/a", "value": "YQ=="}, {"op": "move", "from": "/data/a", "path": "/data/b"}]);
    let condition = json!({"type": "Ready", "status": "False", "reason": "Busy", "message": "m"});
    vec![
        json!([["child", child, {"strategy": "recreate", "adopt": true}], ["prune", CONFIG_MAP, {}]]),
        json!([
            ["child", CONFIG_MAP.object("c", json!({})), {}],
            ["apply", child, {}],
            ["outdated", child, {}]
        ]),
        json!([
            ["create", CONFIG_MAP.with(json!({"metadata": {"generateName": "a-"}})), {}],
            ["orphan", CONFIG_MAP.named("c")]
        ]),
        json!([["apply", plain, {"ifAbsent": "skip"}], ["apply", plain, {}], ["unapply", secret, {"subresource": "status"}]]),
        json!([["patch", secret, operations, {"patchType": "json"}], ["patch", secret, plain, {}], ["delete", secret, {}]]),
        json!([["status", {"a": 1, "conditions": [condition]}], ["condition", condition], ["event", {"reason": "A", "message": "m"}]]),
        json!([["get", secret, {"live": true}], ["list", SECRET, {"labels": "a=b"}], ["fetch", {"path": "/a", "query": [["b", "c"]]}]]),
    ]
}

fn actions(input: &[u8]) -> bool {
    let Ok(calls) = serde_json::from_slice::<Vec<Vec<Value>>>(input) else { return false };
    let manifest = Manifest::parse(&full_manifest().to_string()).unwrap();
    let parent = Arc::new(Object::from_value(&stored("Pod", "p")).unwrap());
    let setup = ControllerConfig::all("test", &manifest, &Spec::default()).remove(0);
    let reads = Reads::new(setup, Subject::new(parent.clone(), 0, [0; 32]), Arc::new(Crowded));
    let (mut snapshot, mut plan) = (Snapshot::new(reads.clone()), Plan::default());
    let run = async {
        for call in &calls {
            let [a, b, c] = &[1, 2, 3].map(|index| call.get(index).map(Value::to_string).unwrap_or_default());
            match call.first().and_then(Value::as_str).unwrap_or_default() {
                "child" => plan.child(a, b)?,
                "create" => drop(plan.create(&mut snapshot.names, a, b)?),
                "prune" => plan.prune(a, b)?,
                "orphan" => plan.orphan(a)?,
                "apply" => plan.apply(a, b)?,
                "unapply" => plan.unapply(a, b)?,
                "patch" => plan.patch(a, b, c)?,
                "delete" => plan.delete(a, b)?,
                "status" => plan.status(a)?,
                "condition" => plan.condition(a)?,
                "event" => plan.event(a)?,
                "outdated" => drop(snapshot.outdated(a, b).await?),
                "get" => drop(snapshot.get(a, b).await?),
                "list" => drop(snapshot.list(a, b).await?),
                "fetch" => drop(snapshot.fetch("api", a, Vec::new()).await?),
                _ => plan.keep(a)?,
            }
        }
        let secrets = Secrets::default();
        secrets.note_actions(plan.actions());
        secrets.mask().value(&mut json!(plan.actions()));
        let writes = plan::resolve(&reads, plan).await?;
        for write in writes.writes.iter().chain(&writes.status.write(&reads, &parent, StatusSchema::ALL)?) {
            let _ = (
                write.guarded_body(write.current.as_deref()),
                write.noop_fingerprint(&parent),
                write.to_string(),
            );
        }
        Ok::<(), Failure>(())
    };
    block_on(run).is_ok()
}

fn masking(input: &[u8]) -> bool {
    let Ok(mut all) = serde_json::from_slice::<Value>(input) else { return false };
    let Some(value) = all["value"].as_str().map(str::to_owned) else { return false };
    let secrets = Secrets::default();
    secrets.note_objects(&Object::from_value(&all["secret"]).map(Arc::new));
    secrets.note_value(&value);
    let mask = secrets.mask();
    let text = all["text"].to_string();
    let shown = mask.text(&format!("{text}{value}{text}")).into_owned();
    // A short value is not sought, and one that is part of a stand-in shows in that.
    if value.len() >= 12 {
        assert!(!shown.contains(&value), "{shown}");
    }
    mask.value(&mut all);
    true
}

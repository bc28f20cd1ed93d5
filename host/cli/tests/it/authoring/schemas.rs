//! `tholepin test` checks plans against schemas, with no cluster.

use std::collections::BTreeMap;

use tholepin_devkit::disk;

use super::{at_home, fails, succeeds};
use crate::harness::*;

/// `io.k8s.api.apps.v1.Deployment` is `apps.v1.Deployment`.
fn short(name: &str) -> String {
    let parts: Vec<&str> = name.split('.').collect();
    parts[parts.len() - 3..].join(".")
}

/// Only the fields and their types.
fn outline(schema: &Value) -> Value {
    if let Some(name) = schema["$ref"].as_str() {
        return json!({"$ref": short(name)});
    }
    let properties = schema["properties"].as_object();
    match schema["type"].as_str() {
        _ if schema["format"] == "int-or-string" => json!({"type": "integer or string"}),
        Some("array") => json!({"type": "array", "items": outline(&schema["items"])}),
        Some("object") if properties.is_some() => {
            let fields = properties.into_iter().flatten().map(|(name, field)| (name, outline(field)));
            json!({"type": "object", "properties": fields.collect::<BTreeMap<_, _>>()})
        }
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"type": "object", "additionalProperties": outline(&schema["additionalProperties"])})
        }
        None | Some("object") => json!({}),
        Some(scalar) => json!({"type": scalar}),
    }
}

#[test]
fn built_in_schemas_are_current() {
    let served = World::new().send("GET", "/openapi/v2", None).unwrap();
    let (mut kinds, mut definitions) = (BTreeMap::new(), BTreeMap::new());
    for (name, schema) in served["definitions"].as_object().unwrap() {
        let is_built_in =
            name.starts_with("io.k8s.api.") || (name.starts_with("io.k8s.") && name.contains(".pkg."));
        if !is_built_in || (name.ends_with("List") && schema["properties"]["items"].is_object()) {
            continue;
        }
        let is_quantity = name.ends_with("resource.Quantity");
        definitions.insert(
            short(name),
            if is_quantity { json!({"type": "number or string"}) } else { outline(schema) },
        );
        if let Some([kind]) = schema["x-kubernetes-group-version-kind"].as_array().map(Vec::as_slice) {
            let [group, version, kind] =
                ["group", "version", "kind"].map(|part| kind[part].as_str().unwrap());
            kinds.insert(
                format!("{group}/{version} {kind}").trim_start_matches('/').to_owned(),
                json!(short(name)),
            );
        }
    }
    let lines = |entries: BTreeMap<String, Value>| {
        entries.iter().map(|(name, value)| format!("{name:?}:{value}")).collect::<Vec<_>>().join(",\n")
    };
    let text =
        format!("{{\"kinds\":{{\n{}\n}},\"definitions\":{{\n{}\n}}}}\n", lines(kinds), lines(definitions));

    let is_changed =
        disk::write(&repository().join("host/tools/src/cases/built-in.schemas.json"), text).unwrap();

    assert!(!is_changed, "the file was out of date, and has been written again: commit it");
}

/// Runs a case in which the script plugin takes `steps`, and updates its expectations.
fn test_of(steps: Value, flags: &[&str], outcome: fn(&mut std::process::Command) -> String) -> String {
    let mut crd = THING.crd();
    let status = json!({"type": "object", "properties": {"phase": {"type": "string"}}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"status": status}});
    let owns = ["ConfigMap", "Service", "Pod"].map(|kind| json!({"apiVersion": "v1", "kind": kind}));
    let controller = json!({"for": THING.with(json!({})), "owns": owns});
    let manifest = json!({"crds": [{"text": crd.to_string()}], "controllers": [controller]});
    let case = json!({
        "apiVersion": "tholepin.dev/v1alpha1", "kind": "TestCase",
        "config": {"manifest": manifest, "script": steps}, "object": THING.object("a", json!({})),
    });
    let folder = tempfile::tempdir().unwrap();
    disk::write(&folder.path().join("case.yaml"), serde_saphyr::to_string(&case).unwrap()).unwrap();
    let mut command = at_home();
    command.current_dir(&folder).args(["test", "case.yaml", "--update", "--module"]);
    outcome(command.arg(Module::path_of("script")).args(flags))
}

fn child(kind: &str, rest: Value) -> Value {
    json!({"child": merged(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}), rest)})
}

#[test]
fn what_the_server_would_refuse_or_drop_fails_the_case() {
    let steps = json!([
        child("Service", json!({"spec": {"ports": [{"port": 80, "targetPrt": 8080}]}})),
        child("ConfigMap", json!({"metadata": {"lables": {}}, "data": {"size": 3}})),
        {"status": {"phase": "Up", "count": 1}},
        {"condition": {"type": "Ready", "status": "True"}},
    ]);

    let printed = test_of(steps.clone(), &[], fails);

    for flaw in [
        "action 1 (child), Service: spec.ports[0].targetPrt is an unknown field: did you mean targetPort?",
        "data.size must be of the type string, not integer",
        "metadata.lables is an unknown field: did you mean labels?",
        "status.count is an unknown field: it is not in the CRD's schema",
        "status.conditions is an unknown field",
    ] {
        assert!(printed.contains(flaw), "{flaw} is not in {printed}");
    }
    test_of(steps, &["--no-schemas"], succeeds);
}

#[test]
fn quantities_and_ports_may_be_numbers_or_text() {
    let container =
        json!({"name": "a", "resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}, "args": null});
    let ports = json!([{"port": 80, "targetPort": "http"}, {"port": 81, "targetPort": 81}]);
    let steps = [
        child(
            "Pod",
            json!({"spec": {"containers": [container], "volumes": [{"name": "a", "emptyDir": {}}]}}),
        ),
        child("Service", json!({"spec": {"ports": ports}})),
    ];
    test_of(json!(steps), &[], succeeds);
}

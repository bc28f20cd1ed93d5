//! A new version's CRD is judged too, and stays as it is until that version passes.

use super::gate::{assert_says, held};
use crate::harness::*;

/// A plugin that brings the kind Widget at `versions`, reconciles the last, and names its child after `prefix`.
fn bringing(world: &World, versions: &[&str], properties: Value, prefix: &str) -> Value {
    let mut crd = world.own_kind("Widget").crd();
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == "v1", "schema": {"openAPIV3Schema": schema}});
    crd["spec"]["versions"] = versions.iter().map(version).collect();
    let kind = Kind::new(&format!("{}/{}", world.group(), versions[versions.len() - 1]), "Widget");
    let child = config_map(&format!("{prefix}w"), json!({"from": "${object.apiVersion}"}));
    let mut spec = script_spec(
        json!({"for": kind, "owns": [CONFIG_MAP]}),
        json!([{"child": child}, {"prune": CONFIG_MAP}]),
    );
    spec["config"]["manifest"]["crds"] = json!([{"text": crd.to_string()}]);
    spec
}

fn both_fields() -> Value {
    json!({"size": {"type": "integer"}, "unused": {"type": "string"}})
}

/// A host with one Widget, and the name of its CRD.
fn with_widget(world: &World) -> (Host, String) {
    let host = world.run("script", &Module::script(), bringing(world, &["v1"], both_fields(), ""));
    world.create(&world.own_kind("Widget").object("w", json!({"spec": {"size": 7}})));
    world.wait_for(CONFIG_MAP, "w");
    (host, format!("widgets.{}", world.group()))
}

#[test]
fn held_version_that_adds_an_api_version_leaves_the_crd_unchanged() {
    let world = World::new();
    let (host, crd) = with_widget(&world);
    let before = world.field(CRD, &crd, "/spec");

    let line =
        held(&host, "script", &Module::script(), bringing(&world, &["v1", "v2"], both_fields(), "new-"));

    assert_eq!([&line["judged"], &line["deletes"]], [1, 1]);
    assert_eq!(world.field(CRD, &crd, "/spec"), before);
    host.load("script", &Module::script(), bringing(&world, &["v1", "v2"], both_fields(), ""));
    world.wait_for_field(CONFIG_MAP, "w", "/data/from", format!("{}/v2", world.group()));
}

#[test]
fn crd_that_would_drop_a_field_in_use_or_refuse_an_object_is_held() {
    let world = World::new();
    let (host, crd) = with_widget(&world);
    let before = world.field(CRD, &crd, "/spec");

    for (properties, words) in [
        (json!({"unused": {"type": "string"}}), "drops fields that are in use (spec.size of Widget"),
        (
            json!({"size": {"type": "integer", "maximum": 5}}),
            "refuses objects that exist (spec.size of Widget",
        ),
    ] {
        assert_says(
            &held(&host, "script", &Module::script(), bringing(&world, &["v1"], properties, "")),
            words,
        );
        assert_eq!(world.field(CRD, &crd, "/spec"), before);
    }

    host.load(
        "script",
        &Module::script(),
        bringing(&world, &["v1"], json!({"size": {"type": "integer"}}), ""),
    );
    assert_ne!(world.field(CRD, &crd, "/spec"), before);
}

//! The CRDs that a plugin brings.

use crate::harness::*;

const SHORT_NAMES: &str = "/spec/names/shortNames";

/// A plugin that brings the CRD of its own kind, with `short_name` to tell its editions apart.
fn bringing(kind: Kind, short_name: &str, policy: &str) -> Value {
    let mut crd = kind.crd();
    crd["spec"]["names"]["shortNames"] = json!([short_name]);
    let mut spec = script_spec(json!({"for": kind}), json!([{"status": {"seen": true}}]));
    spec["config"]["manifest"]["crds"] = json!([{"text": crd.to_string()}]);
    spec["crds"] = policy.into();
    spec
}

fn crd_name(kind: Kind) -> String {
    name_of(&kind.crd()).to_owned()
}

#[test]
fn absent_crd_is_installed_once_and_outlives_its_plugin() {
    let world = World::new();
    let kind = world.own_kind("Widget");

    let mut host = world.run("widgets", &Module::script(), bringing(kind, "one", "update"));

    // A ready host has installed it.
    assert!(world.exists(CRD, &crd_name(kind)));
    assert_eq!(host.logged(json!({"message": "plugin waiting"})), [] as [Value; 0]);
    world.apply(&kind.object("a", json!({})));
    world.wait_for_field(kind, "a", "/status/seen", true);
    host.restart();
    host.causing(json!({"message": "plugin removed"}), || host.remove("widgets"));
    assert_eq!(world.audit().writes_to("customresourcedefinitions").len(), 1);
}

#[test]
fn update_changes_the_crd_that_the_plugin_installed_and_create_does_not() {
    let world = World::new();
    let kind = world.own_kind("Widget");
    let host = world.run("widgets", &Module::script(), bringing(kind, "one", "create"));

    host.load("widgets", &Module::script(), bringing(kind, "two", "create"));
    assert_eq!(world.field(CRD, &crd_name(kind), SHORT_NAMES), json!(["one"]));

    host.load("widgets", &Module::script(), bringing(kind, "two", "update"));
    assert_eq!(world.field(CRD, &crd_name(kind), SHORT_NAMES), json!(["two"]));
}

#[test]
fn crd_that_someone_else_installed_is_left_alone() {
    let world = World::new();
    let kind = world.install_crd(&world.own_kind("Widget").crd());

    let host = world.run("widgets", &Module::script(), bringing(kind, "one", "update"));

    host.wait_for_log(json!({"message": "plugin running"}));
    world.audit().assert_no_writes();
}

#[test]
fn skip_installs_nothing_and_waits_for_the_kind() {
    let world = World::new();
    let kind = world.own_kind("Widget");

    let host = world.run("widgets", &Module::script(), bringing(kind, "one", "skip"));

    host.wait_for_log(json!({"message": "plugin waiting", "error": "Widget"}));
    world.audit().assert_no_writes();
    world.install_crd(&kind.crd());
    host.wait_for_log(json!({"message": "plugin running"}));
}

#[test]
fn plugin_with_no_permissions_on_crds_runs_once_an_administrator_has_installed_them() {
    let world = World::restricted(json!([]));
    let kind = world.own_kind("Widget");
    world.grant(json!([{"apiGroups": [kind.group()], "resources": ["*"], "verbs": ["*"]}]));
    let mut host = world.host();
    host.add("widgets", &Module::script(), bringing(kind, "one", "update"));

    host.spawn();
    host.wait_for_log(json!({"plugin": "widgets", "error": "forbidden"}));

    world.install_crd(&kind.crd());
    host.wait_for_log(json!({"message": "plugin running"}));
}

#[test]
fn crd_that_the_server_refuses_refuses_the_load_in_the_servers_words() {
    let world = World::new();
    let kind = world.own_kind("Widget");
    let mut host = world.host();
    host.add("widgets", &Module::script(), bringing(kind, "NOT A NAME", "update"));

    host.spawn();

    host.wait_for_log(json!({"message": "plugin not loaded", "plugin": "widgets", "error": "shortNames"}));
    host.wait_until_ready();
}

//! Kinds that are forbidden, missing or out of order stop only the plugins that need them.

use crate::harness::*;

fn reading(kind: Kind) -> Value {
    let steps = json!([{"list": kind, "as": "items"}, {"status": {"items": "${items.#}"}}]);
    script_spec(json!({"for": THING, "reads": [kind]}), steps)
}

/// Starts `needy`, which reads `kind`, beside `mirror`. Checks that the host is ready, that `mirror`
/// works and that `needy` waits, and gives its reason.
#[track_caller]
fn start_waiting(world: &World, host: &mut Host, kind: Kind) -> String {
    host.add("needy", &Module::script(), reading(kind));
    host.add("mirror", &Module::script(), mirror(""));
    host.start();
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.field(THING, "a", "/status"), Value::Null);
    host.wait_for_log(json!({"message": "plugin waiting", "plugin": "needy"}))["error"].to_string()
}

fn rules_for(resources: &[&str]) -> Value {
    json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}])
}

const BASIC: [&str; 4] = ["things", "things/status", "things/finalizers", "configmaps"];

#[test]
fn forbidden_kind_makes_only_its_plugin_wait_until_the_permission_is_granted() {
    let world = World::restricted(rules_for(&BASIC));
    let mut host = world.host();

    let reason = start_waiting(&world, &mut host, SECRET);

    assert!(reason.contains("forbidden") && reason.contains("secrets"), "{reason}");
    world.grant(rules_for(&["*"]));
    world.wait_for_field(THING, "a", "/status/items", 0);
    assert_eq!(host.logged(json!({"message": "plugin waiting"})).len(), 1);
}

#[test]
fn kind_that_can_be_listed_but_not_watched_is_reported_once_and_not_listed_again() {
    let mut rules = rules_for(&BASIC);
    rules
        .as_array_mut()
        .unwrap()
        .push(json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}));
    let world = World::restricted(rules);

    let host = world.run("needy", &Module::script(), reading(SECRET));

    host.wait_for_log(json!({"message": "plugin waiting", "plugin": "needy", "error": "cannot watch"}));
    let refusals = || host.metrics().sum("rest_client_requests_total", &[("code", "403")]);
    eventually("more tries", || refusals() >= 3.0);
    assert_eq!(world.audit().lists("secrets").len(), 1);
    assert_eq!(host.logged(json!({"message": "plugin waiting"})).len(), 1);
}

#[test]
fn missing_kind_makes_only_its_plugin_wait_also_when_it_goes_again() {
    let world = World::new();
    let kind = world.own_kind("Gadget");
    let mut host = world.host();

    let reason = start_waiting(&world, &mut host, kind);
    assert!(reason.contains("Gadget"), "{reason}");
    world.install_crd(&kind.crd());
    world.wait_for_field(THING, "a", "/status/items", 0);

    let waiting = json!({"message": "plugin waiting", "plugin": "needy", "error": "Gadget"});
    host.causing(waiting, || world.delete(CRD, name_of(&kind.crd())));
    world.wait_until_gone(CRD, name_of(&kind.crd()));
    world.install_crd(&kind.crd());
    world.apply(&kind.object("one", json!({})));
    world.wait_for_field(THING, "a", "/status/items", 1);
}

#[test]
fn aggregated_api_that_is_down_makes_only_its_plugin_wait() {
    // Private, since a broken APIService stops the deletion of every namespace.
    let world = World::private();
    let kind = world.own_kind("Sample");
    let spec = json!({
        "group": kind.group(),
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "insecureSkipTLSVerify": true,
        "service": {"namespace": world.namespace(), "name": "not-there"},
    });
    let api_service = Kind::new("apiregistration.k8s.io/v1", "APIService");
    let name = format!("v1.{}", kind.group());
    world.create(&api_service.object(&name, json!({"spec": spec})));
    world.wait_for_condition(api_service, &name, "Available", "False");
    let mut host = world.host();

    let reason = start_waiting(&world, &mut host, kind);

    assert!(reason.contains("Sample") && reason.contains("unavailable"), "{reason}");
}

//! A pattern under `owns`, as resource-set uses it.

use std::time::Duration;

use super::*;

const SET: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "ResourceSet");
const KINDS: &str = "/metadata/annotations/kinds.tholepin.dev~1it";

fn start(world: &World, spec: Value) -> Host {
    world.run("it", &Module::named("resource-set"), spec)
}

/// Gives the ResourceSet `set` these objects, and its resulting generation.
fn list(world: &World, resources: Value) -> Value {
    world.apply(&SET.object("set", json!({"spec": {"resources": resources}})))["metadata"]["generation"]
        .clone()
}

/// Gives the set these objects, and waits until all of them are ready.
#[track_caller]
fn carry_out(world: &World, resources: Value) {
    let generation = list(world, resources);
    eventually("the set to be ready", || {
        let set = world.get(SET, "set");
        let ready = condition(&set, "Ready");
        if ready["status"] == "True" && ready["observedGeneration"] == generation { Ok(()) } else { Err(set) }
    });
}

fn empty(kind: Kind, name: &str) -> Value {
    kind.object(name, json!({}))
}

#[test]
fn applies_repairs_and_prunes_and_watches_only_what_is_listed() {
    let world = World::new();
    let mut host = start(&world, json!({}));
    let settings = config_map("settings", json!({"colour": "blue"}));

    carry_out(&world, json!([settings, empty(CONFIG_MAP, "extra"), empty(SECRET, "token")]));

    assert_eq!(world.field(SET, "set", KINDS), "v1/ConfigMap,v1/Secret");
    let mut writes = world.audit().writes();
    writes.retain(|write| write.resource != "customresourcedefinitions");
    assert_eq!(
        [&*writes[0].resource, &writes[0].subresource, &writes[1].resource],
        ["resourcesets", "", "configmaps"]
    );
    assert_eq!(watched(world.audit()), ["configmaps", "resourcesets", "secrets"]);
    assert_replays(&host, "resourceset/set");

    world.patch(CONFIG_MAP, "settings", json!({"data": {"colour": "red"}}));
    world.wait_for_field(CONFIG_MAP, "settings", "/data/colour", "blue");
    world.delete(SECRET, "token");
    world.wait_for(SECRET, "token");
    carry_out(&world, json!([settings, empty(SECRET, "token")]));
    world.wait_until_gone(CONFIG_MAP, "extra");
    host.assert_at_rest(SET, "set");

    let audit = world.audit_from_now();
    host.load("it", &Module::named("resource-set"), json!({"limits": {"workers": 3}}));
    host.settle();
    assert!(
        audit.requests().iter().all(|it| it.verb != "list" && it.verb != "watch"),
        "{:#?}",
        audit.requests()
    );
    audit.assert_no_writes();
    world.patch(CONFIG_MAP, "settings", json!({"data": {"colour": "red"}}));
    world.wait_for_field(CONFIG_MAP, "settings", "/data/colour", "blue");

    host.stop();
    list(&world, json!([settings]));
    host.start();
    world.wait_for_field(SET, "set", KINDS, "v1/ConfigMap");
    assert!(!world.exists(SECRET, "token"));
    assert_eq!(world.warnings(), [Value::Null; 0]);
}

#[test]
fn crd_and_its_objects_share_a_set_and_cluster_scoped_children_go_with_it() {
    let world = World::new();
    let (mut host, widget) = (start(&world, json!({})), world.own_kind("Widget"));
    let role = world.unique("role");

    carry_out(&world, json!([empty(widget, "w"), widget.crd(), empty(CLUSTER_ROLE, &role)]));

    assert!(world.exists(widget, "w") && world.exists(CLUSTER_ROLE, &role));
    host.assert_at_rest(SET, "set");

    // A new host knows the children's kinds only from the annotation.
    host.stop();
    world.delete(SET, "set");
    host.start();
    world.wait_until_gone(SET, "set");
    assert!(!world.exists(CLUSTER_ROLE, &role));
    assert_eq!(host.logged(json!({"message": "reconcile failed"})), [Value::Null; 0]);
    world.wait_until_gone(CRD, name_of(&widget.crd()));
}

#[test]
fn children_survive_a_change_of_version_and_are_found_after_theirs_is_retired() {
    let world = World::new();
    let (old, new) = (world.own_kind("Widget"), Kind::new(&format!("{}/v2", world.group()), "Widget"));
    let serving = |old_too: bool| {
        let version = |kind: Kind, more| merged(kind.crd()["spec"]["versions"][0].clone(), more);
        let versions = [version(new, json!({})), version(old, json!({"storage": false, "served": old_too}))];
        merged(old.crd(), json!({"spec": {"versions": versions}}))
    };
    world.install_crd(&serving(true));
    let mut host = start(&world, json!({}));
    carry_out(&world, json!([empty(new, "kept"), empty(new, "dropped")]));

    carry_out(&world, json!([empty(old, "kept"), empty(old, "dropped")]));

    world.wait_for_field(SET, "set", KINDS, format!("{}/Widget", old.api_version));
    host.assert_at_rest(SET, "set");
    assert_eq!(world.audit().creates("widgets").len(), 2);

    host.stop();
    world.apply(&serving(false));
    eventually("v1 to be retired", || {
        world.send("GET", &format!("/apis/{}", old.api_version), None).is_err()
    });
    list(&world, json!([]));
    let steps = json!([{"keep": old.named("kept")}, {"prune": any()}]);
    let keeping = script_spec(json!({"for": SET, "owns": [any()]}), steps);
    let (_, text) = plan(&world, &Module::script(), &keeping, &[]);
    assert_has(&text, &[&format!("Widget {}/dropped", world.namespace()), "1 to delete"]);
    host.start();
    world.wait_for_field(SET, "set", KINDS, Value::Null);
    assert_eq!(world.names(new), [""; 0]);
    assert_eq!(world.audit().writes_to("widgets").iter().filter(|write| write.verb == "delete").count(), 2);
}

#[test]
fn refused_objects_stop_no_others_and_are_reported_until_they_are_mended() {
    let world = World::new();
    let mut host = world.host();
    grant(&host, &world, "resource-set", &[CONFIG_MAP]);
    let widget = world.own_kind("Widget");
    host.add("it", &Module::named("resource-set"), confined(&world, &[CONFIG_MAP, SECRET, widget]));
    host.start();
    world.create(&config_map("taken", json!({"owner": "someone"})));
    carry_out(&world, json!([empty(CONFIG_MAP, "replaced")]));
    let with_key = |key: &str| {
        let invalid = config_map("invalid", json!({key: ""}));
        json!([invalid, empty(SECRET, "forbidden"), empty(CONFIG_MAP, "taken"), empty(CONFIG_MAP, "fine")])
    };
    let mut troubled = with_key("no spaces");
    let elsewhere = CONFIG_MAP.object("elsewhere", json!({"metadata": {"namespace": "default"}}));
    troubled.as_array_mut().unwrap().extend([
        elsewhere,
        empty(SERVICE_ACCOUNT, "outside"),
        empty(widget, "w"),
    ]);

    list(&world, troubled);

    let causes = [
        "no spaces",
        "may not list",
        "exists",
        "it is ready",
        "not granted",
        "spec.kinds",
        "install its CRD",
    ];
    eventually("each cause in the status", || {
        let rows = world.field(SET, "set", "/status/resources");
        let has = |(index, cause): (usize, &&str)| rows[index]["message"].to_string().contains(cause);
        if causes.iter().enumerate().all(has) { Ok(()) } else { Err(rows) }
    });
    world.wait_for_condition(SET, "set", "Ready", "False");
    assert_eq!(world.names(CONFIG_MAP), ["fine", "replaced", "taken"]);
    assert_eq!(world.field(CONFIG_MAP, "taken", "/data/owner"), "someone");
    assert_has(&status(&host)["warnings"].to_string(), &["RBAC", "Secret"]);

    world.delete(CONFIG_MAP, "taken");
    grant(&host, &world, "resource-set", &[CONFIG_MAP, SECRET]);
    carry_out(&world, with_key("mended"));
    eventually_eq(|| world.names(CONFIG_MAP), ["fine", "invalid", "taken"]);
    assert!(world.exists(SECRET, "forbidden") && status(&host)["warnings"][0].is_null());
    host.assert_at_rest(SET, "set");
}

#[test]
fn prunes_show_in_the_plan_and_are_held_by_the_gate() {
    let (world, module) = (World::new(), Module::named("resource-set"));
    let mut host = start(&world, json!({}));
    carry_out(&world, json!([empty(CONFIG_MAP, "a"), empty(SECRET, "b")]));
    host.settle();
    let audit = world.audit_from_now();

    let pruning = script_spec(json!({"for": SET, "owns": [any()]}), json!([{"prune": any()}]));
    let line = held(&host, &Module::script(), pruning);
    assert_eq!(line["deletes"], 2, "{line}");

    host.stop();
    assert_eq!(plan(&world, &module, &json!({}), &[]).0, 0);
    list(&world, json!([empty(CONFIG_MAP, "a"), empty(SERVICE_ACCOUNT, "c")]));
    let (code, text) = plan(&world, &module, &json!({}), &[]);
    assert_eq!(code, 2, "{text}");
    let [b, c] = [("Secret", "b"), ("ServiceAccount", "c")]
        .map(|(kind, name)| format!("{kind} {}/{name}", world.namespace()));
    assert_has(&text, &[&b, &c, "1 to create", "1 to delete"]);
    audit.assert_no_writes();
}

#[test]
#[ignore = "long"]
fn watch_stops_after_its_last_use_and_starts_again() {
    let world = World::new();
    let proxy = world.proxy();
    let mut host = world.host().through(&proxy);
    host.add("it", &Module::named("resource-set"), json!({}));
    host.start();
    let both = json!([empty(CONFIG_MAP, "a"), empty(SECRET, "b")]);
    carry_out(&world, both.clone());
    eventually_eq(|| proxy.watches("secrets").count(), 1);

    carry_out(&world, json!([empty(CONFIG_MAP, "a")]));

    let limit = patience() + Duration::from_secs(60);
    eventually_within(limit, "the watch to stop", || proxy.watches("secrets").count() == 0);
    world.delete(CONFIG_MAP, "a");
    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.audit().lists("configmaps").len(), 1);
    carry_out(&world, both);
    world.delete(SECRET, "b");
    world.wait_for(SECRET, "b");
}

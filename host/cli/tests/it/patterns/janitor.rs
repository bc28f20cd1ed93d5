//! A pattern under `for`, as the janitor uses it.

use super::*;

const LEASE: Kind = Kind::known("coordination.k8s.io/v1", "Lease");

fn annotated(object: Value, annotations: Value) -> Value {
    merged(object, json!({"metadata": {"annotations": annotations}}))
}

/// An object whose time is up.
fn due(kind: Kind, name: &str) -> Value {
    annotated(kind.object(name, json!({})), json!({"janitor/ttl": "0s"}))
}

fn deleted(host: &Host, kind: &str) -> Vec<f64> {
    host.metrics().values("janitor_deleted_total", &[("kind", kind), ("plugin", "it")])
}

#[test]
fn deletes_what_is_due_from_metadata_alone_and_never_events_or_leases() {
    let world = World::new();
    for (name, annotations) in [
        ("expired", json!({"janitor/expires": "2020-01-01"})),
        ("forever", json!({"janitor/ttl": "forever"})),
        ("later", json!({"janitor/expires": "2999-01-01T12:00"})),
        ("unreadable", json!({"janitor/ttl": "soon", "janitor/expires": "2020-01-01"})),
    ] {
        world.create(&annotated(config_map(name, json!({"bulk": "x".repeat(100_000)})), annotations));
    }
    world.create(&due(LEASE, "lease"));
    world.create(&merged(due(EVENT, "event"), json!({"involvedObject": {"namespace": world.namespace()}})));
    let host = world.run("it", &Module::named("janitor"), within(&[CONFIG_MAP, SECRET, EVENT, LEASE]));

    world.create(&annotated(SECRET.object("brief", json!({})), json!({"janitor/ttl": "2s"})));

    assert_has(&world.wait_for_warning(CONFIG_MAP, "unreadable", "InvalidAnnotation"), &["\"soon\""]);
    world.wait_until_gone(SECRET, "brief");
    host.settle();
    assert_eq!(world.names(CONFIG_MAP), ["forever", "later", "unreadable"]);
    assert_eq!([deleted(&host, "ConfigMap"), deleted(&host, "Secret")], [[1.0], [1.0]]);
    assert!(host.metrics().sum("tholepin_cache_bytes", &[("kind", "ConfigMap")]) < 50_000.0);
    assert!(world.exists(LEASE, "lease") && world.exists(EVENT, "event"));
    assert_eq!(watched(world.audit()), ["configmaps", "secrets"]);
    assert_replays(&host, "configmap/expired");

    world.patch(CONFIG_MAP, "unreadable", json!({"metadata": {"annotations": {"janitor/ttl": null}}}));
    world.wait_until_gone(CONFIG_MAP, "unreadable");
}

#[test]
fn follows_kinds_as_they_come_and_go_and_says_when_none_matches() {
    let world = World::new();
    let (proxy, widget) = (world.proxy(), world.own_kind("Widget"));
    let mut host = world.host().through(&proxy);
    host.add("it", &Module::named("janitor"), json!({"kinds": [{"group": world.group()}]}));
    host.start();
    let unmatched = json!([r#"the pattern {group: "*", kind: "*"} matches no kind within spec.kinds"#]);

    for round in [1.0, 2.0] {
        eventually_eq(|| status(&host)["warnings"].clone(), unmatched.clone());
        eventually_eq(|| proxy.watches("widgets").count(), 0);
        assert!(host.is_ready());

        world.install_crd(&widget.crd());
        eventually("the kind to take objects", || world.try_create(&due(widget, "w")));

        eventually_eq(|| deleted(&host, "Widget"), [round]);
        assert!(!world.exists(widget, "w") && status(&host)["warnings"][0].is_null());
        world.delete(CRD, name_of(&widget.crd()));
        world.wait_until_gone(CRD, name_of(&widget.crd()));
    }
}

#[test]
fn kind_that_its_service_account_may_not_watch_is_left_out_and_named() {
    let world = World::new();
    let definition = document::from_yaml(tholepin_daemon::sources::cluster::DEFINITION.as_bytes());
    let (plugins, name) = (world.install_crd(&definition.unwrap()[0]), world.unique("janitor"));
    let mut spec = confined(&world, &[CONFIG_MAP, SECRET]);
    spec["module"] = json!({"file": Module::path_of("janitor")});
    let mut host = (world.host().without("--plugins").switch("--cluster-plugins"))
        .flag("--shard", world.namespace())
        .flag("--allow-host", "files")
        .flag("--leader-elect-namespace", world.namespace())
        .flag("--leader-elect-lease-duration", "10m");
    grant(&host, &world, "janitor", &[CONFIG_MAP]);
    for kind in [CONFIG_MAP, SECRET] {
        world.create(&due(kind, "old"));
    }
    let labels = json!({"tholepin.dev/shard": world.namespace()});
    world.create(&plugins.object(&name, json!({"metadata": {"labels": labels}, "spec": spec})));

    host.start();

    world.wait_until_gone(CONFIG_MAP, "old");
    let warning = "these kinds are left out, because RBAC does not let it list and watch them: Secret";
    world.wait_for_field(plugins, &name, "/status/warnings", json!([warning]));
    world.wait_for_condition(plugins, &name, "Ready", "True");
    assert_eq!(status(&host)["warnings"], json!([warning]));
    assert!(world.exists(SECRET, "old") && world.audit().watches("secrets").is_empty());

    grant(&host, &world, "janitor", &[CONFIG_MAP, SECRET]);
    world.wait_until_gone(SECRET, "old");
    world.wait_for_field(plugins, &name, "/status/warnings", Value::Null);
}

#[test]
fn more_kinds_show_in_the_plan_and_are_held_by_the_gate() {
    let (world, janitor) = (World::new(), Module::named("janitor"));
    world.create(&due(SECRET, "old"));
    let host = world.run("it", &janitor, within(&[CONFIG_MAP]));
    let mut wider = within(&[CONFIG_MAP, SECRET]);

    let (code, text) = plan(&world, &janitor, &wider, &[]);
    let line = held(&host, &janitor, wider.clone());

    assert_eq!(code, 2, "{text}");
    assert_has(&text, &[&format!("Secret {}/old", world.namespace()), "0 to change, 1 to delete"]);
    assert_eq!(line["deletes"], 1, "{line}");
    host.settle();
    world.audit().assert_no_writes();
    assert!(deleted(&host, "Secret").is_empty());

    wider["rollout"] = json!({"approve": line["approve"]});
    host.load("it", &janitor, wider);
    world.wait_until_gone(SECRET, "old");
}

#[test]
#[ignore = "long"]
fn with_no_limits_it_serves_every_kind_with_one_list_each() {
    let world = World::private();
    let objects = [CONFIG_MAP, THING, CLUSTER_THING, CLUSTER_ROLE];
    objects.iter().for_each(|kind| drop(world.create(&due(*kind, "old"))));
    let mut host = world.host().without("--namespace");
    host.add("it", &Module::named("janitor"), json!({}));

    host.start();

    objects.iter().for_each(|kind| world.wait_until_gone(*kind, "old"));
    // `settle` would never end, since the janitor sees the writes with which it keeps time.
    eventually("an empty queue", || status(&host)["queued"] == 0);
    let status = status(&host);
    assert!(status["warnings"][0].is_null() && status["failing"] == 0, "{status}");
    let watched = BTreeSet::from_iter(watched(world.audit()));
    assert!(watched.len() > 40 && !watched.contains("events") && !watched.contains("leases"), "{watched:?}");
    assert_eq!(world.audit().lists("configmaps").len(), 1);
}

//! Mirrors that the plugin creates.

use super::cluster::*;
use super::original;
use crate::harness::*;

fn text(value: &str) -> Value {
    json!({"data": {"key": value}})
}

#[test]
fn mirror_has_only_the_data_and_type_is_repaired_and_goes_with_its_source() {
    let (mut cluster, [a]) = Cluster::with(["a"]);
    let world = cluster.world.clone();
    world.create(&config_map("plain", json!({"key": "1"})));
    cluster.host.start();

    // Objects with no annotation of the original's cost no call.
    world.patch(CONFIG_MAP, "plain", text("2"));
    a.create(&SECRET.object("plain", text("MQ==")));
    let fields = json!({
        "metadata": {"labels": {"app": "web"}}, "immutable": true,
        "type": "kubernetes.io/tls", "stringData": {"tls.crt": "public", "tls.key": "very-private"},
    });
    let tls = world.create(&source(SECRET, "tls", json!({}), fields));
    let mirror = wait_for_mirror(&a, "tls", &tls);
    original::assert_recognises(&mirror, &tls, "True");
    assert_eq!((&mirror["type"], &mirror["immutable"]), (&tls["type"], &Value::Null));
    cluster.host.settle();
    assert_eq!(writes(world.audit()), [format!("patch {}/tls", a.namespace())]);
    // The namespaces of other tests wake the source too. If such an edit cost a call, no try would succeed.
    let mut values = ["Mg==", "Mw=="].into_iter().cycle();
    eventually("an edit that costs no call", || {
        let calls = cluster.host.reconciles("reflector/Secret");
        a.patch(SECRET, "plain", text(values.next().unwrap()));
        cluster.host.settle();
        cluster.host.reconciles("reflector/Secret") == calls
    });
    assert_eq!(cluster.host.reconciles("reflector/ConfigMap"), 0);

    a.patch(SECRET, "tls", json!({"metadata": {"labels": {"mine": "1"}}, "data": {"tls.key": "", "x": ""}}));
    assert_eq!(wait_for_mirror(&a, "tls", &tls)["metadata"]["labels"], json!({"mine": "1"}));
    a.patch(SECRET, "tls", json!({"immutable": true, "data": {"tls.key": ""}}));
    assert_ne!(wait_for_mirror(&a, "tls", &tls)["metadata"]["uid"], mirror["metadata"]["uid"]);
    a.delete(SECRET, "tls");
    wait_for_mirror(&a, "tls", &tls);
    world.delete(SECRET, "tls");
    a.wait_until_gone(SECRET, "tls");

    let log = cluster.host.log();
    assert!(!log.contains("very-private") && !log.contains(tls["data"]["tls.key"].as_str().unwrap()));
}

#[test]
fn mirrors_follow_new_relabelled_and_terminating_namespaces() {
    let mut cluster = Cluster::granting(&["named", "named-not", "labelled", "ending"]);
    let world = cluster.world.clone();
    let either = json!({
        "reflection-auto-namespaces": "other, .*-nam(ed|ing)",
        "reflection-auto-namespaces-selector": "env in (prod,qa),!closed",
    });
    let settings = world.create(&source(CONFIG_MAP, "settings", either, text("1")));
    cluster.host.start();

    let [named, longer, labelled, ending] =
        ["named", "named-not", "labelled", "ending"].map(|suffix| world.another_namespace(suffix));
    for api in [&labelled, &ending] {
        label(&world, api, json!({"env": "prod"}));
    }
    for api in [&named, &labelled, &ending] {
        wait_for_mirror(api, "settings", &settings);
    }
    label(&world, &labelled, json!({"closed": "yes"}));
    labelled.wait_until_gone(CONFIG_MAP, "settings");

    ending.create(&CONFIG_MAP.object("hold", json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    world.delete(NAMESPACE, ending.namespace());
    cluster.host.settle();
    ending.send("DELETE", &ending.path(CONFIG_MAP, "settings"), None).ok();
    let audit = world.audit_from_now();
    wait_for_mirror(&named, "settings", &world.patch(CONFIG_MAP, "settings", text("2")));
    cluster.host.settle();

    assert_eq!(writes(&audit), [format!("patch {}/settings", named.namespace())]);
    assert!(!longer.exists(CONFIG_MAP, "settings") && !ending.exists(CONFIG_MAP, "settings"));
    ending.patch(CONFIG_MAP, "hold", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn stranger_or_second_source_of_the_same_name_is_left_alone_until_it_goes() {
    let (mut cluster, [rival, taken, free]) = Cluster::with(["rival", "taken", "free"]);
    let world = cluster.world.clone();
    let stranger = taken.create(&CONFIG_MAP.object("shared", text("mine")));
    let first = world.create(&source(CONFIG_MAP, "shared", json!({}), text("first")));
    let held = original::create(&free, &first);
    let second = rival.create(&source(CONFIG_MAP, "shared", json!({}), text("second")));
    cluster.host.start();

    let message = world.wait_for_warning(CONFIG_MAP, "shared", "ErrResourceExists");
    assert!(message.contains(&format!("in {}, {}, and", rival.namespace(), taken.namespace())), "{message}");
    assert!(rival.wait_for_warning(CONFIG_MAP, "shared", "ErrResourceExists").contains(free.namespace()));
    cluster.host.settle();
    assert_eq!(writes(world.audit()), [""; 0]);
    assert_eq!(free.get(CONFIG_MAP, "shared"), held);

    world.delete(CONFIG_MAP, "shared");
    for api in [&*world, &free] {
        original::assert_recognises(&wait_for_mirror(api, "shared", &second), &second, "True");
    }
    assert_eq!(taken.get(CONFIG_MAP, "shared"), stranger);
    taken.delete(CONFIG_MAP, "shared");
    wait_for_mirror(&taken, "shared", &second);
}

#[test]
fn malformed_pattern_or_selector_neither_spreads_nor_deletes() {
    let (mut cluster, [a, b, c]) = Cluster::with(["a", "b", "c"]);
    let world = cluster.world.clone();
    let list = |entries: &str| json!({"reflection-allowed-namespaces": entries});
    let first = world.create(&source(CONFIG_MAP, "settings", list(".*-a,.*-b"), text("1")));
    cluster.host.start();
    let kept = wait_for_mirror(&b, "settings", &first);

    let mistakes = merged(list(".*-a,*-b"), json!({"reflection-allowed-namespaces-selector": "env in prod"}));
    let second = world.patch(CONFIG_MAP, "settings", annotated(mistakes, text("2")));

    let message = world.wait_for_warning(CONFIG_MAP, "settings", "InvalidAnnotation");
    assert!(message.contains("has \"*-b\"") && message.contains("-selector is malformed"), "{message}");
    wait_for_mirror(&a, "settings", &second);
    cluster.host.settle();
    assert_eq!((b.get(CONFIG_MAP, "settings"), c.get(CONFIG_MAP, "settings")), (kept, Value::Null));

    let mut mended = list("^(?!.*-b$).*");
    mended["reflection-allowed-namespaces-selector"] = "".into();
    wait_for_mirror(&c, "settings", &annotate(&world, CONFIG_MAP, "settings", mended));
    b.wait_until_gone(CONFIG_MAP, "settings");
}

#[test]
#[ignore = "long"]
fn large_source_reaches_every_namespace_although_the_first_ones_refuse_it() {
    let world = World::private();
    let names: Vec<String> = (0..48).map(|n| format!("team-{n:02}")).collect();
    world.create_all(names.iter().map(|name| NAMESPACE.object(name, json!({}))));
    let (full, free) = names.split_at(12);
    for api in full.iter().map(|name| world.within(name)) {
        let (quota, none) = (Kind::known("v1", "ResourceQuota"), json!({"configmaps": "0"}));
        api.create(&quota.object("none", json!({"spec": {"hard": none}})));
        api.patch_status(quota, "none", json!({"hard": none, "used": none}));
        api.wait_for_dry_run(&config_map("probe", json!({})), |reply| reply.code == 403);
    }
    let mut host = world.host().without("--namespace");
    host.add("reflector", &Module::named("reflector"), json!({"limits": {"timeout": "5m"}}));
    host.start();

    // Together they are larger than one plan may be.
    let teams = json!({"reflection-auto-namespaces": "team-.*"});
    let large = world.create(&source(CONFIG_MAP, "large", teams, text(&"x".repeat(1_000_000))));

    for name in free {
        eventually(name, || world.within(name).get(CONFIG_MAP, "large")["data"] == large["data"]);
    }
    assert!(world.wait_for_warning(CONFIG_MAP, "large", "WriteFailed").contains("quota"));
}

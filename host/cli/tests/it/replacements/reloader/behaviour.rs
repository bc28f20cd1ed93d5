//! What the plugin does on a real API server.

use jiff::{SignedDuration, Timestamp};
use tholepin_model::document;

use super::objects::*;
use crate::harness::*;

/// The SHA-1 of `key=2`.
const HASH: &str = "86a73563b6bb37fa56bf52aacfc7d79cea7ab856";
const NONE: [&str; 0] = [];

/// Gives a ServiceAccount what `tholepin rbac` prints for the plugin, and gives the spec that uses it.
fn confined(host: &Host, world: &World, config: Value) -> Value {
    let (path, namespace) = (Module::path_of("reloader"), world.namespace());
    let account = json!({"namespace": namespace, "name": "reloader"});
    let spec = json!({"serviceAccount": account, "namespaces": [namespace], "config": config});
    let plugin =
        plugin_file(&world.unique("reloader"), merged(spec.clone(), json!({"module": {"file": path}})));
    let mut rbac = tholepin();
    rbac.arg("rbac").arg(&path).arg("--config").arg(host.file("rbac.yaml", plugin));
    let output = rbac
        .arg("--kubeconfig")
        .arg(host.file("rbac-kubeconfig", world.kubeconfig().to_string()))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    document::from_yaml(&output.stdout).unwrap().iter().for_each(|role| drop(world.apply(role)));
    spec
}

#[test]
fn installing_costs_one_write_and_a_change_restarts_each_user_once_with_only_the_printed_roles() {
    let world = World::new();
    set(&world, SECRET, "db.login", "hunter-one");
    let stale = json!({"name": "STAKATER_DB_LOGIN_SECRET", "value": "stale"});
    let key = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "db.login", "key": "key"}}});
    let mounting = container("second", json!({"volumeMounts": [{"name": "login", "mountPath": "/login"}]}));
    let projected = json!([{"name": "login", "projected": {"sources": [{"secret": {"name": "db.login"}}]}}]);
    let plain = container("main", json!({}));
    let pods = [
        json!({"containers": [container("main", json!({"env": [stale, key]}))]}),
        json!({"containers": [plain, mounting], "volumes": projected}),
        json!({"containers": [plain], "initContainers": [mounting], "volumes": projected}),
    ];
    for (kind, pod) in WORKLOADS.into_iter().zip(&pods) {
        world.create(&workload(kind, "app", json!({AUTO: "true"}), pod.clone()));
    }
    world.create(&workload(DEPLOYMENT, "unannotated", json!({}), pods[0].clone()));
    let mut host = world.host();
    host.add("reloader", &Module::named("reloader"), confined(&host, &world, json!({})));
    let account = format!("system:serviceaccount:{}:reloader", world.namespace());
    let audit = world.plane().audit_from_now(&world.user());
    let writes = || {
        let writes = [audit.writes(), audit.of_user(&account).writes()].concat();
        let mut resources = Vec::from_iter(writes.into_iter().map(|write| write.resource));
        resources.retain(|resource| resource != "serviceaccounts" && !resource.ends_with("reviews"));
        resources.sort();
        resources
    };

    host.start();
    let state = world.wait_for(SECRET, STATE);
    world.patch(SECRET, "db.login", json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}));
    world.patch(DEPLOYMENT, "app", json!({"metadata": {"labels": {"a": "b"}}, "spec": {"replicas": 3}}));
    host.settle();
    assert_eq!(writes(), ["secrets"]);

    set(&world, SECRET, "db.login", "2");
    for (kind, container) in WORKLOADS.into_iter().zip([0, 1, 0]) {
        let variable = json!({"name": "STAKATER_DB_LOGIN_SECRET", "value": HASH});
        world.wait_for_field(
            kind,
            "app",
            &format!("/spec/template/spec/containers/{container}/env/0"),
            variable,
        );
        let event = eventually("the event", || world.events(kind, "app").pop());
        assert_eq!(
            [&event["reason"], &event["message"]],
            ["Reloaded", "Restarted for a change of Secret db.login"]
        );
    }
    eventually("the new state", || world.get(SECRET, STATE)["data"] != state["data"]);
    host.settle();
    let expected =
        ["daemonsets", "deployments", "events", "events", "events", "secrets", "secrets", "statefulsets"];
    assert_eq!(writes(), expected);
    assert_eq!(host.metrics().sum("reloader_reload_executed_total", &[("success", "true")]), 3.0);
    let requests = [audit.requests(), audit.of_user(&account).requests()].concat();
    let is_extra = |it: &&Audited| it.code == 403 || (it.verb == "get" && !it.resource.is_empty());
    assert!(
        !requests.iter().any(|it| is_extra(&it)),
        "{:#?}",
        Vec::from_iter(requests.iter().filter(is_extra))
    );
    assert!(!host.log().contains("hunter-one") && !host.log().contains(HASH));
}

#[test]
fn change_while_no_host_runs_is_not_missed_and_a_failover_restarts_nothing() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        set(&world, CONFIG_MAP, name, "1");
    }
    world.create_all([automatic("changed", &["a", "b"]), automatic("relabelled", &["c"])]);
    let [mut first, mut second] = [(); 2].map(|()| {
        let host = world.host().switch("--leader-elect").flag("--leader-elect-namespace", world.namespace());
        host.add(
            "reloader",
            &Module::named("reloader"),
            json!({"config": {"reloadStrategy": "annotations"}}),
        );
        host.flag("--leader-elect-lease-duration", "10m")
    });
    first.start();
    let state = world.wait_for(SECRET, STATE);
    first.stop();

    let template = restarting(&world, DEPLOYMENT, "changed", || {
        set(&world, CONFIG_MAP, "a", "2");
        set(&world, CONFIG_MAP, "b", "2");
        world.patch(CONFIG_MAP, "c", json!({"metadata": {"labels": {"a": "b"}}}));
        first.start();
    });

    let mark: Value =
        serde_json::from_str(template["metadata"]["annotations"][LAST_RELOAD].as_str().unwrap()).unwrap();
    assert_eq!([&mark["name"], &mark["hash"], &mark["alsoChanged"]["ConfigMap/b"]], ["a", HASH, HASH]);
    eventually("the new state", || world.get(SECRET, STATE)["data"] != state["data"]);

    second.start();
    first.stop();
    second.wait_for_log(json!({"message": "leading"}));
    restarting(&world, DEPLOYMENT, "relabelled", || set(&world, CONFIG_MAP, "c", "2"));
    second.settle();
    assert_eq!(patched(world.audit()), ["changed", "relabelled"]);
}

#[test]
fn edits_and_rollbacks_of_a_workload_restart_nothing_and_a_refusal_holds_up_no_other() {
    let world = World::new();
    set(&world, CONFIG_MAP, "a", "1");
    set(&world, CONFIG_MAP, "b", "1");
    // A variable cannot have both `value` and `valueFrom`, so the API server refuses this one's restart.
    let mut refusing = automatic("refusing", &["b"]);
    refusing["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "STAKATER_B_CONFIGMAP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    world.create_all([refusing, automatic("web", &["a"])]);
    let host = run(&world, json!({}));
    let use_only = |name: &str, source: &str| {
        world.patch(DEPLOYMENT, name, json!({"spec": {"template": {"spec": pod_using(&[source])}}}));
    };

    // More in a row than the loop breaker allows a loop.
    for value in 2..14 {
        restarting(&world, DEPLOYMENT, "web", || set(&world, CONFIG_MAP, "a", &value.to_string()));
    }
    host.settle();
    assert_eq!(patched(world.audit()), ["web"; 12]);
    assert_eq!(host.logged(json!({"level": "WARN"})), Vec::<Value>::new());

    let audit = world.audit_from_now();
    for source in ["a", "b"] {
        use_only("web", source);
        host.reconcile(DEPLOYMENT, "web");
    }
    set(&world, CONFIG_MAP, "a", "unused");
    host.settle();
    assert_eq!(patched(&audit), NONE);

    restarting(&world, DEPLOYMENT, "web", || set(&world, CONFIG_MAP, "b", "2"));
    use_only("refusing", "b");
    world.wait_for_field(DEPLOYMENT, "refusing", "/spec/template/spec/containers/0/env/0/value", HASH);
    host.settle();
    assert_eq!(patched(&audit), ["refusing", "web"]);
}

#[test]
fn pause_gathers_changes_and_ends_on_time_after_a_restart_of_the_host() {
    let world = World::new();
    set(&world, CONFIG_MAP, "a", "1");
    let pausing = |name, period: &str| {
        merged(automatic(name, &["a"]), json!({"metadata": {"annotations": {PAUSE_PERIOD: period}}}))
    };
    let by_a_person = merged(pausing("held", "1ms"), json!({"spec": {"paused": true}}));
    world.create_all([
        by_a_person,
        pausing("mistaken", "soon"),
        pausing("quick", "1s"),
        pausing("slow", "1h"),
    ]);
    let mut host = run(&world, json!({"resourcesToIgnore": ["secrets"]}));
    let paused_at = |name| world.get(DEPLOYMENT, name)["metadata"]["annotations"][PAUSED_AT].take();
    let is_paused = |name| world.field(DEPLOYMENT, name, "/spec/paused") == true;

    restarting(&world, DEPLOYMENT, "slow", || set(&world, CONFIG_MAP, "a", "2"));
    let start = paused_at("slow");
    eventually("the short pause to end", || !is_paused("quick") && paused_at("quick").is_null());
    host.settle();
    assert_eq!(patched(world.audit()), ["held", "quick", "quick", "slow"]);
    assert!(world.wait_for_warning(DEPLOYMENT, "mistaken", "InvalidAnnotation").contains("\"soon\""));
    restarting(&world, DEPLOYMENT, "slow", || set(&world, CONFIG_MAP, "a", "3"));
    assert!(start.is_string() && paused_at("slow") == start && is_paused("slow"));

    host.stop();
    let end = Timestamp::now() + SignedDuration::from_secs(2);
    let start = (end - SignedDuration::from_hours(1)).to_string();
    world.patch(DEPLOYMENT, "slow", json!({"metadata": {"annotations": {PAUSED_AT: start}}}));
    host.start();
    eventually("the long pause to end", || !is_paused("slow"));
    assert!(Timestamp::now() >= end && paused_at("slow").is_null() && is_paused("held"));
    assert!(world.audit().requests().iter().all(|request| request.resource != "secrets"));
}

#[test]
fn selectors_narrow_what_is_watched_and_a_namespace_that_returns_starts_afresh() {
    let world = World::new();
    let label = |kind, name: &str, value: Value| {
        world.patch(kind, name, json!({"metadata": {"labels": {"reload": value}}}));
    };
    for name in ["selected", "other"] {
        set(&world, SECRET, name, "1");
        let annotations = json!({"secret.reloader.stakater.com/reload": format!("{name}.*")});
        world.create(&workload(DEPLOYMENT, name, annotations, pod_using(&[])));
    }
    label(SECRET, "selected", "yes".into());
    label(NAMESPACE, world.namespace(), "yes".into());
    let host = run(&world, json!({"namespaceSelector": "reload:*", "resourceLabelSelector": "reload=yes"}));

    set(&world, SECRET, "other", "2");
    restarting(&world, DEPLOYMENT, "selected", || set(&world, SECRET, "selected", "2"));
    eventually("the event", || world.events(DEPLOYMENT, "selected").pop());

    let is_empty = || world.field(SECRET, STATE, "/data/workloads.v1") == "e30=";
    label(NAMESPACE, world.namespace(), Value::Null);
    eventually("an empty state", is_empty);
    set(&world, SECRET, "selected", "3");
    host.settle();
    label(NAMESPACE, world.namespace(), "yes".into());
    eventually("a new state", || !is_empty());
    assert_eq!(patched(world.audit()), ["selected"]);
}

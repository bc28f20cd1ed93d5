//! The strategies of children, generated names, and reading one's own writes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::tls::TlsServer;
use super::*;

const WEBHOOKS: Kind = Kind::known("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");

fn recreated(child: Value) -> Value {
    json!({"child": child, "options": {"strategy": "recreate"}})
}

/// Has admission rewrite the image of each new pod in the world's namespace, while the result is kept.
pub(super) fn rewrite_images(world: &World) -> TlsServer {
    const IMAGE: &str = "/spec/containers/0/image";
    let server = TlsServer::new(|body| replacing(body, IMAGE, "mirror/app"));
    admit_pods_through(world, &server, &["CREATE"], IMAGE, "mirror/app");
    server
}

/// The answer to the AdmissionReview in `body` that replaces the value at `path`.
fn replacing(body: &[u8], path: &str, value: &str) -> String {
    let review: Value = serde_json::from_slice(body).unwrap();
    let patch = json!([{"op": "replace", "path": path, "value": value}]);
    let response = json!({
        "uid": review["request"]["uid"], "allowed": true,
        "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()),
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string()
}

/// Registers `server` for the world's pods, and waits until a new pod gets `value` at `path`.
fn admit_pods_through(world: &World, server: &TlsServer, operations: &[&str], path: &str, value: &str) {
    let webhook = json!({
        "name": "images.test.tholepin.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": server.url, "caBundle": BASE64_STANDARD.encode(&server.ca)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": operations}],
    });
    world.create(&WEBHOOKS.object(&world.unique("images"), json!({"webhooks": [webhook]})));
    let dry_run = format!("{}?dryRun=All", world.path(POD, ""));
    let probe = merged(pod("probe", "app"), json!({"metadata": {"labels": {"tier": "any"}}}));
    let admitted = || world.send("POST", &dry_run, Some(("application/json", &probe))).unwrap();
    eventually_eq(|| admitted().pointer(path).cloned(), Some(json!(value)));
}

#[test]
fn recreate_child_is_made_once_whatever_the_server_and_admission_make_of_it() {
    let world = World::new();
    let _admission = rewrite_images(&world);
    let mut host = start(&world, json!({"owns": [POD]}));
    let containers = json!([
        {"name": "a", "image": "app", "resources": {}},
        {"name": "b", "image": "app", "resources": {"requests": {"cpu": 0.5}, "limits": {"cpu": "1000m"}}},
    ]);
    let child = json!({
        "apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers},
        "metadata": {"name": "p", "creationTimestamp": "${nothing}"},
    });

    carry_out(&world, json!([recreated(child)]));

    assert_eq!(world.field(POD, "p", "/spec/containers/0/image"), "mirror/app");
    host.assert_at_rest(THING, "parent");
    host.restart();
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("pods").len(), 1);
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn hand_edit_of_a_recreate_child_is_shown_and_plan_names_the_field_that_would_recreate_it() {
    let world = World::new();
    let spec = script_spec(for_things(json!({"owns": [POD]})), json!([]));
    let mut host = world.run("it", &Module::script(), spec.clone());
    carry_out(&world, json!([recreated(pod("p", "one"))]));

    world.patch(POD, "p", json!({"metadata": {"labels": {"someone": "else"}}}));
    host.settle();
    assert_eq!(world.warnings(), [] as [Value; 0]);
    let image = json!([{"op": "replace", "path": "/spec/containers/0/image", "value": "edited"}]);
    world.send("PATCH", &world.path(POD, "p"), Some(("application/json-patch+json", &image))).unwrap();

    assert!(world.wait_for_warning(THING, "parent", "ChildEdited").contains("delete it"));
    world.delete(POD, "p");
    world.wait_for_field(POD, "p", "/spec/containers/0/image", "one");
    host.stop();
    set_plan(&world, "parent", json!([recreated(pod("p", "two"))]));
    let (_, text) = crate::changing::plan::plan(&world, &Module::script(), &spec, &[]);
    let fields: Vec<&str> =
        text.lines().filter(|line| line.contains("->") && !line.contains("status")).collect();
    assert!(matches!(fields[..], [only] if only.ends_with(r#"image: "one" -> "two""#)), "{text}");
}

#[test]
fn recreate_child_is_replaced_when_what_is_wanted_changes_unless_the_replacement_is_invalid() {
    let world = World::new();
    let _host = start(&world, json!({"owns": [POD]}));
    carry_out(&world, json!([recreated(pod("p", "one"))]));
    let first = uid(&world, POD, "p");

    carry_out(&world, json!([recreated(pod("p", "two"))]));
    world.wait_for_field(POD, "p", "/spec/containers/0/image", "two");
    let second = uid(&world, POD, "p");
    assert_ne!(first, second);

    set_plan(
        &world,
        "parent",
        json!([recreated(merged(pod("p", "three"), json!({"spec": {"restartPolicy": "Sometimes"}})))]),
    );
    assert!(world.wait_for_warning(THING, "parent", "WriteFailed").contains("spec.restartPolicy"));
    assert_eq!(uid(&world, POD, "p"), second);
    assert_eq!(world.audit().with_verb("delete", "pods").len(), 1);
}

#[test]
fn child_with_no_hash_is_stamped_and_not_recreated() {
    let world = World::new();
    let host = start(&world, json!({"owns": [POD]}));
    carry_out(&world, json!([{"child": pod("p", "one")}]));
    let before = uid(&world, POD, "p");

    carry_out(&world, json!([recreated(pod("p", "one"))]));

    assert!(world.get(POD, "p")["metadata"]["annotations"]["tholepin.dev/hash"].is_string());
    host.assert_at_rest(THING, "parent");
    assert_eq!(uid(&world, POD, "p"), before);
}

#[test]
fn create_only_child_keeps_its_generated_password() {
    let world = World::new();
    let mut host = start(&world, json!({"owns": [SECRET]}));
    let secret = SECRET.object("login", json!({"stringData": {"password": "${password}"}}));

    carry_out(
        &world,
        json!([{"random": 16, "as": "password"}, {"child": secret, "options": {"strategy": "createOnly"}}]),
    );

    host.restart();
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("secrets").len(), 1);
}

#[test]
fn by_metadata_child_is_updated_and_repaired_without_being_read() {
    let world = World::new();
    let mut host = start(&world, json!({"owns": [CONFIG_MAP.with(json!({"cache": "metadata"}))]}));
    let want = |hash: &str, data: Value| {
        let child =
            CONFIG_MAP.object("c", json!({"metadata": {"annotations": {"hash": hash}}, "data": data}));
        carry_out(&world, json!([{"child": child, "options": {"strategy": "byMetadata"}}]));
        world.field(CONFIG_MAP, "c", "/data")
    };

    assert_eq!(want("1", json!({"a": "1", "b": "1"})), json!({"a": "1", "b": "1"}));
    assert_eq!(want("1", json!({"a": "2", "b": "2"})), json!({"a": "1", "b": "1"}));
    assert_eq!(want("2", json!({"a": "2", "b": "2"})), json!({"a": "2", "b": "2"}));
    assert_eq!(want("2", json!({"a": "2"})), json!({"a": "2"}));
    for edit in [json!({"a": "edited"}), json!({"a": null})] {
        world.patch(CONFIG_MAP, "c", json!({"data": edit}));
        world.wait_for_field(CONFIG_MAP, "c", "/data/a", "2");
    }
    world.patch(CONFIG_MAP, "c", json!({"data": {"theirs": "1"}}));

    host.restart();
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("configmaps").len(), 5);
    assert_eq!(world.audit().with_verb("get", "configmaps").len(), 0);
}

#[test]
fn by_metadata_child_whose_label_admission_rewrites_is_not_applied_again() {
    let world = World::new();
    let webhook = TlsServer::new(|body| replacing(body, "/metadata/labels/tier", "admitted"));
    admit_pods_through(&world, &webhook, &["CREATE", "UPDATE"], "/metadata/labels/tier", "admitted");
    let host = start(&world, json!({"owns": [POD.with(json!({"cache": "metadata"}))]}));
    let child = merged(pod("p", "app"), json!({"metadata": {"labels": {"tier": "wanted"}}}));

    carry_out(&world, json!([{"child": child, "options": {"strategy": "byMetadata"}}]));

    assert_eq!(world.field(POD, "p", "/metadata/labels/tier"), "admitted");
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("pods").len(), 1);
}

#[test]
fn outdated_tells_a_child_that_would_change_from_one_that_is_current_or_absent() {
    let world = World::new();
    let _host = start(&world, json!({"owns": [POD, CONFIG_MAP]}));
    carry_out(&world, json!([recreated(pod("p", "one")), {"child": config_map("c", json!({"a": "1"}))}]));
    let ask = |wanted: Value, strategy: &str, name: &str| json!({"outdated": wanted, "options": {"strategy": strategy}, "as": name});

    carry_out(
        &world,
        json!([
            ask(pod("p", "one"), "recreate", "a"),
            ask(pod("p", "two"), "recreate", "b"),
            ask(pod("absent", "two"), "recreate", "c"),
            ask(config_map("c", json!({"a": "1"})), "inPlace", "d"),
            ask(config_map("c", json!({"a": "2"})), "inPlace", "e"),
            {"status": {"answers": ["${a}", "${b}", "${c}", "${d}", "${e}"]}},
        ]),
    );

    assert_eq!(world.field(THING, "parent", "/status/answers"), json!([false, true, false, false, true]));
}

/// Steps that create one more ConfigMap while the read `counting` finds fewer than `most`.
fn fill_up_to(most: u32, counting: Value) -> Value {
    json!([
        merged(counting, json!({"as": "found"})),
        {"if": {"$lt": ["${found.#}", most]}, "create": {"apiVersion": "v1", "kind": "ConfigMap"}},
    ])
}

#[test]
fn plugin_sees_its_own_creates_however_late_their_events_are() {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([{"steps": fill_up_to(3, json!({"children": CONFIG_MAP}))}, {"status": {"count": "${found.#}"}}]);
    let host = start_through(&world, &proxy, script_spec(for_things(json!({"owns": [CONFIG_MAP]})), steps));
    proxy.watches("configmaps").delay(Duration::from_millis(500));

    world.create(&thing("parent", json!({})));

    world.wait_for_field(THING, "parent", "/status/count", 3);
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("configmaps").len(), 3);
    assert!(world.names(CONFIG_MAP).iter().all(|name| name.starts_with("parent-") && name.len() == 12));
}

#[test]
fn one_worker_sees_the_writes_of_every_earlier_reconcile() {
    let world = World::new();
    let proxy = world.proxy();
    let steps =
        json!([{"steps": fill_up_to(2, json!({"list": CONFIG_MAP}))}, {"status": {"count": "${found.#}"}}]);
    let spec = merged(
        script_spec(for_things(json!({"owns": [CONFIG_MAP]})), steps),
        json!({"limits": {"workers": 1}}),
    );
    let _host = start_through(&world, &proxy, spec);
    proxy.watches("configmaps").delay(Duration::from_millis(500));

    world.create_all((0..6).map(|n| thing(&format!("t{n}"), json!({}))));

    (0..6).for_each(|n| world.wait_for_field(THING, &format!("t{n}"), "/status/count", 2));
    assert_eq!(world.audit().writes_to("configmaps").len(), 2);
}

#[test]
fn pruned_job_takes_its_pods_along() {
    let world = World::new();
    let _host = start(&world, json!({"owns": [JOB]}));
    let template = json!({"spec": merged(pod("", "app")["spec"].clone(), json!({"restartPolicy": "Never"}))});
    carry_out(&world, json!([{"child": JOB.object("job", json!({"spec": {"template": template}}))}]));
    let owner =
        json!({"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": uid(&world, JOB, "job")});
    world.create(&merged(pod("worker", "app"), json!({"metadata": {"ownerReferences": [owner]}})));

    carry_out(&world, json!([{"prune": JOB}]));

    world.wait_until_gone(POD, "worker");
}

#[test]
fn invalid_child_reaches_the_event_and_the_next_snapshot_and_retries_are_counted_in_one_event() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP]}));
    let report = json!({"if": "${lastFailure}", "log": "saw ${lastFailure.code} ${lastFailure.reason}: ${lastFailure.message}"});

    set_plan(&world, "parent", json!([report, {"child": config_map("c", json!({"bad key": "x"}))}]));

    let message = world.wait_for_warning(THING, "parent", "WriteFailed");
    assert!(
        message.starts_with("action 1 (child): cannot create ConfigMap") && message.contains("bad key"),
        "{message}"
    );
    host.wait_for_log(json!({"message": format!("saw 422 WriteFailed: {message}")}));
    eventually("repeats to be counted", || world.events(THING, "parent")[0]["count"].as_u64() >= Some(5));
    assert_eq!(world.events(THING, "parent").len(), 1);
}

#[test]
fn repeated_event_keeps_its_count_across_a_restart() {
    let world = World::new();
    let mut host = start(&world, json!({}));
    set_plan(&world, "parent", json!([{"event": {"reason": "Seen", "message": "hello"}}]));
    let counts =
        || world.events(THING, "parent").iter().map(|event| event["count"].clone()).collect::<Vec<_>>();
    eventually_eq(counts, [1]);

    host.reconcile(THING, "parent");
    eventually_eq(counts, [2]);
    host.restart();
    eventually_eq(counts, [3]);
}

#[test]
fn plan_whose_third_action_is_not_allowed_applies_none() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP]}));

    set_plan(
        &world,
        "parent",
        json!([
            {"child": config_map("c", json!({}))},
            {"status": {"phase": "Up"}},
            {"child": SECRET.object("s", json!({}))},
        ]),
    );

    let message = world.wait_for_warning(THING, "parent", "InvalidPlan");
    assert!(
        message.starts_with("action 3 (child)") && message.contains(r#"kind: Secret} to "owns""#),
        "{message}"
    );
    host.settle();
    assert!(world.audit().writes().iter().all(|write| write.resource == "events"));
}

#[test]
fn unknown_option_is_refused_and_not_ignored() {
    let world = World::new();
    let _host = start(&world, json!({"owns": [CONFIG_MAP]}));

    set_plan(
        &world,
        "parent",
        json!([{"child": config_map("c", json!({})), "options": {"stratgy": "createOnly"}}]),
    );

    assert!(world.wait_for_warning(THING, "parent", "InvalidPlan").contains("did you mean `strategy`?"));
    assert!(!world.exists(CONFIG_MAP, "c"));
}

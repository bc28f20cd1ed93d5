//! What a webhook sees, and what its answer does to a request.

use super::judges::{assert_has, is_labelled, judging, labelling, wait_until_labelled};
use crate::harness::*;

/// A started host that is confined to the test's namespace, and the name of its one plugin.
#[track_caller]
fn serving(world: &World, spec: Value) -> (Host, String) {
    let (mut host, plugin) = (world.host().serving_webhooks(), world.unique("judge"));
    host.add(&plugin, &Module::script(), spec);
    host.start();
    (host, plugin)
}

#[test]
fn mutation_denial_and_warning_reach_the_client_and_the_metrics() {
    let world = World::for_webhooks();
    let admission = json!([
        {"type": "mutating", "for": THING},
        {"type": "validating", "for": THING, "operations": ["CREATE", "UPDATE", "DELETE"], "subresources": ["status"]},
    ]);
    let said = "${request.operation} of ${request.subresource ?? \"it\"} by ${request.user.username}, \
        dry: ${request.dryRun}, from ${previous.spec.size} to ${object.spec.size}";
    let steps = json!([
        {"unless": "${controller}", "steps": [
            labelling(),
            {"if": "${object.spec.answer}", "answer": "${object.spec.answer}"},
            {"return": true},
        ]},
        {"warn": said},
        {"each": "${object.spec.wrong}", "as": "field", "do": [{"deny": "is wrong", "field": "${field}"}]},
        {"if": "${object.spec.forbidden}", "deny": "it is not allowed here"},
        {"if": {"$eq": ["${request.operation}", "DELETE"]}, "deny": "${object.metadata.name} stays"},
    ]);
    let (host, plugin) = serving(&world, judging(admission, steps));
    world.wait_for_dry_run(&thing("probe", json!({})), |it| is_labelled(&it.body) && !it.warnings.is_empty());
    let send = |method: &str, name: &str, body: Option<Value>| {
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        world.exchange(method, &world.path(THING, name), body.as_ref().map(|body| (media_type, body)))
    };
    let warning = |reply: Reply| reply.warnings.join("\n");

    // The webhook sees the operation, the user and the stored object.
    let dry = warning(world.dry_run(&thing("a", json!({"size": 1}))));
    assert_has(&dry, &["CREATE of it by admin, dry: true, from null to 1"]);
    let created = warning(send("POST", "", Some(thing("a", json!({"size": 1})))));
    assert_has(&created, &["CREATE of it by admin, dry: false"]);
    let updated = warning(send("PATCH", "a", Some(json!({"spec": {"size": 2}}))));
    assert_has(&updated, &["UPDATE of it by admin, dry: false, from 1 to 2"]);
    assert_has(&warning(send("PATCH", "a/status", Some(json!({"status": {"a": 1}})))), &["UPDATE of status"]);

    let unnamed = world.create(&THING.with(json!({"metadata": {"generateName": "some-"}})));
    assert!(is_labelled(&unnamed) && name_of(&unnamed).starts_with("some-"), "{unnamed}");

    // As an SDK does, the plugin gives the object as its types spell it, before and after the change.
    let answer = json!({
        "before": {"spec": {"zero": 0, "old": 1, "parts": [{"name": "a"}, {"name": "b"}]}},
        "after": {"spec": {"zero": 0, "parts": [{"name": "new"}, {"name": "b", "size": 2}, {"name": "a"}]}},
    });
    let parts = json!([{"name": "a", "unknown": 1}, {"name": "b", "unknown": 2}]);
    let spec =
        json!({"answer": answer, "old": 1, "unknown": {"a/b~": 9_007_199_254_740_993_i64}, "parts": parts});
    let parts = json!([{"name": "new"}, {"name": "b", "size": 2, "unknown": 2}, {"name": "a", "unknown": 1}]);
    let expected = merged(spec.clone(), json!({"old": null, "parts": parts}));
    assert_eq!(world.create(&thing("typed", spec))["spec"], expected);

    let invalid = world.dry_run(&thing("b", json!({"wrong": ["spec.one", "spec.two[0]"]})));
    assert_eq!((invalid.code, invalid.body["reason"].as_str()), (422, Some("Invalid")), "{invalid:?}");
    let causes = invalid.body["details"]["causes"].as_array().unwrap();
    assert_eq!(causes.iter().map(|cause| &cause["field"]).collect::<Vec<_>>(), ["spec.one", "spec.two[0]"]);
    assert_has(invalid.message(), &["spec.one", "spec.two[0]", "is wrong"]);
    assert_eq!(invalid.warnings.len(), 1);

    let forbidden = world.dry_run(&thing("b", json!({"wrong": ["spec.one"], "forbidden": true})));
    assert_eq!(forbidden.code, 403, "{forbidden:?}");
    assert_has(forbidden.message(), &["spec.one", "it is not allowed here"]);

    assert_has(send("DELETE", "a", None).message(), &["a stays"]);
    assert!(world.exists(THING, "a"));

    let path = format!("/plugins/{plugin}/validate/thing.v1.test.tholepin.dev");
    let (metrics, webhook) = (host.metrics(), ("webhook", path.as_str()));
    let requests = metrics.sum("controller_runtime_webhook_requests_total", &[webhook, ("code", "200")]);
    assert!(requests >= 10.0, "{requests} requests");
    assert_eq!(metrics.sum("controller_runtime_webhook_latency_seconds_count", &[webhook]), requests);
    assert_eq!(metrics.sum("controller_runtime_webhook_requests_in_flight", &[webhook]), 0.0);
    assert_eq!(metrics.sum("controller_runtime_webhook_panics_total", &[webhook]), 0.0);
    assert_eq!(metrics.sum("tholepin_webhook_denials_total", &[webhook]), 3.0);
    let expiry = metrics.sum("tholepin_webhook_certificate_expiry_seconds", &[]);
    let days = (expiry as i64 - jiff::Timestamp::now().as_second()) / 86_400;
    assert!((363..=366).contains(&days), "the certificate lasts {days} days");
}

#[test]
fn pod_that_follows_its_namespace_at_once_is_judged_by_that_namespaces_labels() {
    let world = World::for_webhooks();
    let (proxy, label) = (world.proxy(), world.unique("team"));
    let reads = [NAMESPACE.with(json!({"cache": "metadata"}))];
    let admission = json!([{"type": "mutating", "for": POD, "namespaceSelector": label, "reads": reads}]);
    let steps = json!([
        {"get": NAMESPACE.named("${object.metadata.namespace}"), "as": "namespace"},
        {"set": {"metadata": {"labels": {"team": format!("${{namespace.metadata.labels.{label}}}")}}}},
        labelling(),
    ]);
    let mut host = world.host().without("--namespace").through(&proxy).serving_webhooks();
    host.add(&world.unique("judge"), &Module::script(), judging(admission, steps));
    host.start();
    let pod = POD.object("a", json!({"spec": {"containers": [{"name": "app", "image": "nginx"}]}}));
    let namespace_of = |team: &str| {
        world.create(&NAMESPACE.object(&world.unique(team), json!({"metadata": {"labels": {&label: team}}})));
        world.within(&world.unique(team))
    };
    wait_until_labelled(&namespace_of("red"), &pod);

    proxy.watches("namespaces").hold();
    let made = namespace_of("blue").create(&pod);

    assert_eq!(made["metadata"]["labels"]["team"], "blue");
    assert!(!is_labelled(&world.create(&pod)), "the namespace selector does not apply");
}

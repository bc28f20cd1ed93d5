//! A webhook that fails, a host that is dead, and a request that makes no sense.

use std::io::Cursor;

use reqwest::blocking::Body;
use tholepin_sandbox::limits::SLOTS_OF_A_WEBHOOK;

use super::judges::{assert_has, both_types, is_labelled, judging, labelling, wait_until_labelled};
use super::tls;
use crate::harness::*;

/// A plugin that judges the ConfigMaps with the label `judge=ROLE`, and runs into what their data asks for.
fn fragile(role: &str, webhooks: Value) -> Value {
    let judged = CONFIG_MAP.with(json!({"labels": format!("judge={role}")}));
    let steps = json!([
        {"if": "${object.data.misbehave}", "misbehave": "${object.data.misbehave}"},
        {"if": "${object.data.fail}", "fail": "${object.data.fail}"},
        {"if": "${object.data.answer}", "answer": {"$raw": "${object.data.answer}"}},
        labelling(),
    ]);
    merged(judging(json!([{"type": "mutating", "for": judged}]), steps), json!({"webhooks": webhooks}))
}

fn asking(role: &str, data: Value) -> Value {
    CONFIG_MAP.object("a", json!({"metadata": {"labels": {"judge": role}}, "data": data}))
}

#[test]
fn webhook_that_spins_or_crashes_gets_its_failure_policy_and_the_others_answer() {
    let world = World::for_webhooks();
    let mut host = world.host().serving_webhooks();
    for (role, webhooks) in [
        ("strict", json!({"timeoutSeconds": 1})),
        ("lenient", json!({"timeoutSeconds": 1, "failurePolicy": null})),
        ("spinning", json!({})),
        ("healthy", json!({})),
    ] {
        let spec = merged(fragile(role, webhooks), json!({"limits": {"timeout": "5m"}}));
        host.add(&world.unique(role), &Module::script(), spec);
    }
    host.start();
    let metric = |name: &str, role: &str| {
        let path = format!("/plugins/{}/mutate/configmap.v1", world.unique(role));
        host.metrics().values(&format!("controller_runtime_webhook_{name}"), &[("webhook", &path)])
    };
    for role in ["strict", "lenient", "spinning", "healthy"] {
        wait_until_labelled(&world, &asking(role, json!({})));
    }

    for data in [
        json!({"misbehave": "panic"}),
        json!({"misbehave": "loop"}),
        json!({"fail": "it cannot decide"}),
        json!({"answer": "{oops"}),
    ] {
        let refused = world.dry_run(&asking("strict", data.clone()));
        assert_eq!(refused.code, 500, "{refused:?}");
        assert_has(refused.message(), &["failed calling webhook"]);
        let passed = world.dry_run(&asking("lenient", data));
        assert!(passed.code == 201 && !is_labelled(&passed.body), "{passed:?}");
    }
    for role in ["strict", "lenient"] {
        wait_until_labelled(&world, &asking(role, json!({})));
    }
    assert_eq!(world.dry_run(&asking("healthy", json!({"misbehave": "trap"}))).code, 500);
    assert_eq!(metric("panics_total", "healthy"), [1.0]);

    let spinners = SLOTS_OF_A_WEBHOOK + 2;
    for _ in 0..spinners {
        let world = world.clone();
        std::thread::spawn(move || world.dry_run(&asking("spinning", json!({"misbehave": "loop"}))));
    }
    eventually_eq(|| metric("requests_in_flight", "spinning"), [spinners as f64]);
    assert!(is_labelled(&world.create(&asking("healthy", json!({})))));
    assert_eq!(metric("requests_in_flight", "spinning"), [spinners as f64], "the answer waited for a slot");
}

#[test]
fn dead_host_leaves_kube_system_and_its_own_namespace_writable() {
    let world = World::for_webhooks();
    let (home, plugin) = (world.another_namespace("host"), world.unique("everywhere"));
    let kind = world.install_crd(&world.own_kind("Gadget").crd());
    let host = world.host().without("--namespace").serving_webhooks().switch("--leader-elect");
    let mut host =
        host.flag("--leader-elect-namespace", home.namespace()).flag("--leader-elect-lease-duration", "10m");
    host.add(&plugin, &Module::script(), judging(both_types(json!(kind)), json!([labelling()])));
    host.start();
    let gadget = kind.object("a", json!({}));
    for namespace in [world.namespace(), "default"] {
        wait_until_labelled(&world.within(namespace), &gadget);
    }

    host.kill();

    assert_has(&world.try_create(&gadget).unwrap_err().message, &["failed calling webhook"]);
    for api in [home, world.within("kube-system")] {
        api.create(&gadget);
        api.patch(kind, "a", json!({"spec": {"mended": true}}));
        api.delete(kind, "a");
    }
}

#[test]
fn body_that_is_too_large_or_no_review_is_refused() {
    const LIMIT: usize = 7 << 20;
    let world = World::for_webhooks();
    let plugin = world.unique("judge");
    let mut host = world.host().serving_webhooks();
    host.add(&plugin, &Module::script(), fragile("any", json!({})));
    host.start();
    let client = tls::client(&tls::published(&world, &plugin));
    let root = format!("https://{}/plugins/{plugin}", host.webhook_address());
    let post = |path: &str, body: Body| {
        client.post(format!("{root}/{path}")).header("content-type", "application/json").body(body).send()
    };
    let code_of = |body: Body| post("mutate/configmap.v1", body).map(|reply| reply.status().as_u16());
    let mut object = asking("any", json!({}));
    object["metadata"]["namespace"] = world.namespace().into();
    let request = json!({
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "namespace": world.namespace(),
        "name": "a",
        "operation": "CREATE",
        "userInfo": {"username": "someone"},
        "object": object,
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let padded = |length: usize| {
        let mut body = review.to_string().into_bytes();
        body.resize(length, b' ');
        body
    };

    for change in [
        json!({"kind": "ConversionReview"}),
        json!({"request": null}),
        json!({"request": {"object": null}}),
        json!({"request": {"object": [1]}}),
        json!({"request": {"operation": "EXPLODE"}}),
    ] {
        let body = merged(review.clone(), change.clone()).to_string();
        assert_eq!(code_of(body.into()).unwrap(), 400, "{change}");
    }
    for body in ["", "{", "[]", "{}", "no JSON", &"[".repeat(100_000)] {
        assert_eq!(code_of(body.to_owned().into()).unwrap(), 400, "{body:.20}");
    }
    assert_eq!(post("mutate/secret.v1", review.to_string().into()).unwrap().status(), 404);

    assert_eq!(
        tls::status_before_the_body(
            &host.webhook_address(),
            &tls::published(&world, &plugin),
            &format!("/plugins/{plugin}/mutate/configmap.v1"),
            LIMIT + 1
        ),
        413
    );
    // With no length announced, the host has to count.
    assert_eq!(code_of(Body::new(Cursor::new(padded(LIMIT + 1)))).unwrap(), 413);

    let answer: Value = post("mutate/configmap.v1", padded(LIMIT).into()).unwrap().json().unwrap();
    assert_eq!([&answer["response"]["uid"], &answer["response"]["allowed"]], [&json!("1"), &json!(true)]);
}

//! Tokens, access reviews and pods' logs.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn review(user: &str, namespace: Option<&str>, resource: &str) -> Value {
    let attributes = json!({"namespace": namespace, "resource": resource, "verb": "list"});
    json!({"reviewAccess": {"user": user, "resourceAttributes": attributes}, "as": "result"})
}

#[test]
fn token_passes_a_token_review_and_is_in_no_log_event_or_recording() {
    let world = World::new();
    world.create_all(["robot", "other"].map(|name| SERVICE_ACCOUNT.object(name, json!({}))));
    let controller = for_things(json!({"owns": [SECRET], "questions": {"tokens": ["robot", "absent"]}}));
    let host = run_with_roles(&world, controller, json!([]));
    let token =
        json!({"token": {"name": "robot", "audiences": ["vault"], "expirationSeconds": 600}, "as": "new"});
    let secret = SECRET.object("login", json!({"stringData": {"token": "${new.token}"}}));

    let stores = json!([token, {"child": secret, "options": {"strategy": "createOnly"}}]);
    carry_out(&world, "stores", stores);
    let spills = json!([
        token,
        {"log": "spilt ${new.token}"},
        {"event": {"type": "Warning", "reason": "Spilt", "message": "${new.token}"}},
        {"let": "${new.expirationTimestamp}", "as": "result"},
    ]);
    assert!(carry_out(&world, "spills", spills).is_string());
    let fails = json!({"steps": [token, {"fail": "with ${new.token}", "options": {"permanent": true}}]});
    assert_has(refusal_of(&world, "fails", fails, "ReconcileFailed"), &["[masked"]);

    let stored =
        BASE64_STANDARD.decode(world.field(SECRET, "login", "/data/token").as_str().unwrap()).unwrap();
    assert_eq!(user_of(&world, str::from_utf8(&stored).unwrap(), "vault"), account(&world, "robot"));
    assert_has(world.wait_for_warning(THING, "spills", "Spilt"), &["[masked"]);
    host.wait_for_log(json!({"message": "spilt [masked"}));
    let recordings = ["thing/stores", "thing/spills", "thing/fails"]
        .map(|object| ask(&host, &["explain", object, "-o", "json", "--last", "100"]));
    let (replayed, case) = replay(&host, "thing/spills");
    let case = std::fs::read_to_string(case).unwrap();
    let shown =
        [host.log(), json!(world.list(EVENT)).to_string(), recordings.concat(), replayed, case].concat();
    // Every token of one API server starts with the same header.
    for start in [str::from_utf8(&stored[..24]).unwrap(), &BASE64_STANDARD.encode(&stored[..24])] {
        assert!(!shown.contains(start), "{start} shows in:\n{shown}");
    }

    assert_eq!(
        carry_out(&world, "absent", json!([{"token": {"name": "absent"}, "as": "result"}])),
        Value::Null
    );
    for (name, step, entry) in [
        ("token", json!({"token": {"name": "other"}}), "tokens: [other]"),
        ("log", json!({"podLog": {"name": "web"}}), "podLogs: true"),
        ("review", review("someone", Some(world.namespace()), "pods"), "accessReviews: true"),
        ("foreign", json!({"token": {"namespace": "not-granted", "name": "robot"}}), "not-granted"),
    ] {
        assert_has(refusal_of(&world, name, step, "InvalidRead"), &[entry]);
    }
}

#[test]
fn confined_plugin_reviews_access_in_its_namespaces_and_reads_logs_and_both_replay() {
    let world = World::new();
    let (node, here) = (world.unique("node"), Some(world.namespace()));
    let _kubelet = kubelet::serve_logs(&world, &node);
    let containers = ["main", "waiting"].map(|name| json!({"name": name, "image": "nginx"}));
    world.create(&pod("web", json!({"spec": {"nodeName": node, "containers": containers}})));
    world.create(&pod("unscheduled", json!({})));
    let controller = for_things(json!({"questions": {"accessReviews": true, "podLogs": true}}));
    let spec = confined(&world, script_spec(controller, json!([])));
    let host = start_with_roles(&world, world.host().switch("--record-http-bodies"), "script", spec);

    let steps = json!([
        merged(review(&world.user(), here, "pods"), json!({"as": "admin"})),
        merged(review("nobody", here, "pods"), json!({"as": "nobody"})),
        {"podLog": {"name": "web", "container": "main", "tailLines": 7}, "as": "log"},
        {"podLog": {"name": "web", "container": "waiting"}, "as": "waiting"},
        {"podLog": {"name": "absent"}, "as": "absent"},
        {"podLog": {"name": "unscheduled"}, "as": "unscheduled"},
        {"let": ["${log}", "${admin.allowed} ${nobody.allowed} ${waiting ?? 0} ${absent ?? 0} ${unscheduled ?? 0}"], "as": "result"},
    ]);
    let result = carry_out(&world, "a", steps);

    assert_has(&result[0], &["the log of /containerLogs/", "/web/main?", "tailLines=7"]);
    assert_eq!(result[1], "true false 0 0 0");
    host.settle();
    assert_has(replay(&host, "thing/a").0, &["identical", "The replay is exact.", "tailLines=7"]);
    for (name, namespace) in [("cluster-wide", None), ("elsewhere", Some("default"))] {
        assert_has(
            refusal_of(&world, name, review("nobody", namespace, "pods"), "InvalidRead"),
            &["confined"],
        );
    }

    let mut host = host.without("--record-http-bodies");
    host.restart();
    carry_out(&world, "unkept", json!([{"podLog": {"name": "web", "container": "main"}}]));
    host.settle();
    let recorded = ask(&host, &["explain", "thing/unkept", "-o", "json"]);
    assert!(recorded.contains("--record-http-bodies") && !recorded.contains("the log of"), "{recorded}");
}

#[test]
fn plugin_that_is_not_confined_reviews_any_access() {
    let world = World::new();
    let log = json!({"log": "allowed: ${result.allowed}"});
    let path = json!({"user": "nobody", "nonResourceAttributes": {"path": "/metrics", "verb": "get"}});
    let steps = json!([
        review(&world.user(), None, "nodes"), log,
        review(&world.user(), Some("default"), "pods"), log,
        {"reviewAccess": path, "as": "result"}, log,
    ]);
    let spec = script_spec(json!({"questions": {"accessReviews": true}}), steps);

    let host = start_with_roles(&world, world.host().without("--namespace"), "script", spec);

    host.wait_for_log(json!({"message": "allowed: false"}));
    assert_eq!(host.logged(json!({"message": "allowed: true"})).len(), 2);
}

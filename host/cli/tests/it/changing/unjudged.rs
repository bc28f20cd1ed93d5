//! What the gate cannot find out does not count in a new version's favour.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gate::{assert_says, at_rest, held, renaming};
use crate::harness::*;

/// As [`renaming`], but each call starts with a request by this method, and fails unless that gets 200.
fn after_request(url: &str, method: &str, prefix: &str) -> Value {
    let mut spec = calling(url, renaming(prefix)["config"]["script"].clone());
    let script = spec["config"]["script"].as_array_mut().unwrap();
    (script[0]["request"]["method"], script[0]["as"]) = (method.into(), "reply".into());
    script.insert(1, json!({"unless": {"$eq": ["${reply.status}", 200]}, "fail": "the service is down"}));
    spec
}

#[test]
fn version_whose_calls_start_with_a_post_is_held_unless_it_has_no_objects() {
    let (world, service) = (World::new(), Endpoint::ok());
    let host = world.run("script", &Module::script(), after_request(service.url(), "POST", "first-"));
    host.load("script", &Module::script(), after_request(service.url(), "POST", "old-"));
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "old-a");

    let mut spec = after_request(service.url(), "POST", "new-");
    let line = held(&host, "script", &Module::script(), spec.clone());

    assert_says(&line, "cannot be judged on 1 objects (Thing ");
    host.assert_at_rest(THING, "a");
    assert_eq!(world.names(CONFIG_MAP), ["old-a"]);
    spec["rollout"] = json!({"approve": line["approve"]});
    host.load("script", &Module::script(), spec);
    eventually_eq(|| world.names(CONFIG_MAP), ["new-a"]);
}

#[test]
fn paused_objects_are_judged() {
    let world = World::new();
    let host = at_rest(&world, renaming("old-"));
    for name in ["a", "b"] {
        world.patch(THING, name, json!({"metadata": {"annotations": {"tholepin.dev/paused": "true"}}}));
    }
    host.settle();

    assert_eq!(held(&host, "script", &Module::script(), renaming("new-"))["deletes"], 2);
}

#[test]
fn version_is_held_while_an_endpoint_is_down_and_judged_once_it_is_back() {
    let (world, is_down) = (World::new(), Arc::new(AtomicBool::new(false)));
    let down = is_down.clone();
    let service = Endpoint::new(move |_| {
        http::Response::builder()
            .status(if down.load(Ordering::SeqCst) { 503 } else { 200 })
            .body(String::new())
            .unwrap()
    });
    let host = at_rest(&world, after_request(service.url(), "GET", "old-"));
    is_down.store(true, Ordering::SeqCst);

    let line = held(&host, "script", &Module::script(), after_request(service.url(), "GET", "new-"));
    assert_says(&line, "an endpoint is down");

    host.causing(json!({"message": "plugin held", "deletes": 2}), || is_down.store(false, Ordering::SeqCst));
    assert_eq!(world.names(CONFIG_MAP), ["old-a", "old-b"]);

    is_down.store(true, Ordering::SeqCst);
    held(&host, "script", &Module::script_version("v2"), after_request(service.url(), "GET", "old-"));
    host.reloading("script", || is_down.store(false, Ordering::SeqCst));
}

#[test]
fn last_good_version_runs_while_a_restarted_host_has_a_new_one_at_the_gate() {
    let (world, service) = (World::new(), Endpoint::ok());
    let mut host = at_rest(&world, mirror("old"));
    host.stop();
    service.hold();
    host.add("script", &Module::script(), calling(service.url(), json!([mirror_step("new")])));

    host.spawn();
    service.wait_for_requests(1);
    world.create(&thing("late", json!({})));

    world.wait_for_field(CONFIG_MAP, "late", "/data/tag", "old");
    host.reloading("script", || service.release());
    world.wait_for_field(CONFIG_MAP, "late", "/data/tag", "new");
}

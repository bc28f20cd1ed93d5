//! The limits that are about time. Each check is a bound that a slow machine only makes easier to keep.

use std::time::{Duration, Instant};

use http::Response;
use rustix::process::Signal;

use super::*;

#[test]
fn writes_past_the_rate_wait() {
    let world = World::new();
    let steps = json!([{"repeat": 15, "as": "n", "do": [{"child": config_map("c${n}", json!({}))}]}]);
    let mut spec = script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
    spec["limits"] = json!({"writesPerSecond": 5});
    let _host = world.run("script", &Module::script(), spec);
    let start = Instant::now();

    world.create(&thing("a", json!({})));

    eventually_eq(|| world.names(CONFIG_MAP).len(), 15);
    assert!(start.elapsed() >= Duration::from_millis(1900), "{:?}", start.elapsed());
}

#[test]
fn events_of_one_object_are_few_and_short() {
    let world = World::new();
    let event = json!({"event": {"reason": "Step${n}", "message": {"$repeat": ["x", 5000]}}});
    let host = world.run_script(json!({"for": THING}), json!([{"repeat": 100, "as": "n", "do": [event]}]));
    let start = Instant::now();

    world.create(&thing("a", json!({})));

    eventually("the reconcile", || host.reconciles("script/Thing") > 0);
    let events = world.events(THING, "a");
    assert!((25..=25 + start.elapsed().as_secs() as usize / 30).contains(&events.len()), "{}", events.len());
    assert!(events.iter().all(|event| event["message"].as_str().unwrap().len() == 1024));
}

#[test]
fn request_has_the_documented_limits_when_the_operator_sets_none() {
    let world = World::new();
    let api = Endpoint::new(|request| match request.uri().path() {
        "/round" => Response::builder().status(307).header("location", "/round").body(String::new()).unwrap(),
        _ => Response::new("x".repeat((8 << 20) + 1)),
    });
    let fetch = json!({"fetch": "api", "request": {"path": "/${object.metadata.name}"}, "as": "reply"});
    let parents = THING.with(json!({"triggers": ["generation"]}));
    let mut spec = script_spec(json!({"for": parents}), json!([fetch, {"status": {"reply": "${reply}"}}]));
    spec["config"]["manifest"]["endpoints"] = json!([{"name": "api"}]);
    (spec["endpoints"], spec["limits"]) = (json!({"api": {"url": api.url()}}), json!({"timeout": "5m"}));
    let _host = world.run("script", &Module::script(), spec);
    let reply = |name: &str| {
        world.create(&thing(name, json!({})));
        eventually("the reply", || world.get(THING, name)["status"].get("reply").cloned())
    };

    assert_eq!((&reply("round")["status"], api.paths().len()), (&json!(307), 1 + 5));
    assert!(reply("large")["error"].to_string().contains("limit of 8Mi"));
    api.hold();
    assert!(reply("slow")["error"].to_string().contains("limit of 5s"));
}

#[test]
#[ignore = "long"]
fn stop_does_not_wait_for_ever_for_a_reconcile() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let mut host = world.run("slow", &Module::script(), calling(gate.url(), json!([])));
    gate.hold();
    world.create(&thing("a", json!({})));
    gate.wait_for_requests(1);
    let start = Instant::now();

    host.signal(Signal::TERM);

    host.wait_for_exit();
    assert!(start.elapsed() >= Duration::from_secs(25));
}

//! Watches and lists that fail.

use std::time::Duration;

use crate::harness::*;

fn start(world: &World, proxy: &Proxy, spec: Value) -> Host {
    let mut host = world.host().through(proxy);
    host.add("script", &Module::script(), spec);
    host.start();
    host
}

#[test]
#[ignore = "long"]
fn silent_watch_is_noticed_within_90_seconds_and_resumed_with_nothing_lost() {
    let world = World::new();
    let proxy = world.proxy();
    let _host = start(&world, &proxy, mirror(""));

    proxy.watches("things").stall();
    world.create(&thing("a", json!({})));

    eventually_within(Duration::from_secs(90), "a new watch", || proxy.calls("watch", "things").len() > 1);
    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.audit().lists("things").len(), 1);
}

#[test]
fn relist_delivers_tombstones_and_owners_and_never_shows_a_half_filled_cache() {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([
        {"list": THING, "as": "all"},
        {"log": "${state} ${object.metadata.name} among ${all.#}"},
        {"in": "live", "steps": [mirror_step("")]},
    ]);
    world.create_all(["a", "b", "c", "d", "e", "f"].map(|name| thing(name, json!({}))));
    let host = start(
        &world,
        &proxy,
        script_spec(json!({"for": THING, "owns": [CONFIG_MAP], "tombstones": true}), steps),
    );
    eventually_eq(|| world.names(CONFIG_MAP).len(), 6);
    host.settle();

    proxy.watches("*").hold();
    world.delete(THING, "b");
    world.delete(CONFIG_MAP, "f");
    let last_page = proxy.on("list", "things").after(2).hold();
    proxy.on("list", "things").page_size(2);
    proxy.watches("*").expire();
    proxy.watches("*").release();

    // The owner of the lost child runs while the Things are only partly listed.
    last_page.wait_for_hit();
    world.wait_for(CONFIG_MAP, "f");
    last_page.release();
    host.wait_for_log(json!({"message": "gone b among 5"}));
    host.settle();
    for line in host.logged(json!({"message": " among "})) {
        assert!(line["message"].as_str().unwrap().ends_with(['5', '6']), "{line}");
    }
    assert_eq!(host.logged(json!({"message": "gone "})).len(), 1);
}

#[test]
fn watch_that_is_refused_with_410_relists() {
    let world = World::new();
    let proxy = world.proxy();
    let refused = proxy.on("watch", "things").once().answer(410);
    let _host = start(&world, &proxy, mirror(""));
    refused.wait_for_hit();

    world.create(&thing("a", json!({})));

    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.audit().lists("things").len(), 2);
}

#[test]
fn list_whose_continue_token_expires_starts_again() {
    let world = World::new();
    world.create_all(["a", "b", "c", "d", "e"].map(|name| thing(name, json!({}))));
    let proxy = world.proxy();
    let expired = proxy.on("list", "things").containing("continue=").once().answer(410);
    let restart = proxy.on("list", "things").after(1).once().hold();
    proxy.on("list", "things").page_size(2);
    let mut host = world.host().through(&proxy);
    host.add("mirror", &Module::script(), mirror(""));
    host.spawn();

    expired.wait_for_hit();
    assert!(!restart.wait_for_hit().uri.contains("continue="));
    // It was on the page that the host must now forget.
    world.delete(THING, "a");
    restart.release();

    eventually_eq(|| world.names(CONFIG_MAP), ["b", "c", "d", "e"]);
    host.settle();
    assert_eq!(world.audit().creates("configmaps").len(), 4);
}

#[test]
fn watch_that_keeps_breaking_is_reopened_with_growing_pauses() {
    let world = World::new();
    let proxy = world.proxy();
    // The watch is accepted, and fails at once.
    let broken = proxy
        .on("watch", "things")
        .answer_with(200, json!({"type": "ERROR", "object": {"kind": "Status", "code": 500}}));
    let _host = start(&world, &proxy, mirror(""));

    let attempts = broken.wait_for_hits(5);
    assert!(attempts[4].at - attempts[0].at >= Duration::from_millis(300));

    broken.release();
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
}

#[test]
fn relist_ends_the_wait_for_a_write_whose_event_was_lost() {
    let world = World::new();
    let proxy = world.proxy();
    let _host = start(&world, &proxy, mirror(""));
    proxy.watches("configmaps").hold();
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");

    // The child comes and goes in the gap, so no list and no event will ever show it.
    world.delete(CONFIG_MAP, "a");
    proxy.watches("configmaps").expire();
    proxy.watches("configmaps").release();

    world.wait_for(CONFIG_MAP, "a");
}

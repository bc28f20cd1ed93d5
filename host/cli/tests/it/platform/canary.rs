//! A new version that first takes a share of the objects.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::*;

const COUNT: usize = 30;
const PERCENT: u32 = 30;

/// Creates the objects, and gives the names of the canary's share.
fn things(world: &World) -> BTreeSet<String> {
    world.create_all((0..COUNT).map(|index| thing(&format!("t{index}"), json!({}))));
    let rank = |thing: &Value| {
        let hash = Sha256::digest(thing["metadata"]["uid"].as_str().unwrap());
        u32::from_be_bytes(hash[..4].try_into().unwrap())
    };
    let all = world.list(THING);
    let highest = all.iter().map(rank).min().unwrap().max(u32::MAX / 100 * PERCENT);
    all.iter().filter(|thing| rank(thing) <= highest).map(|thing| name_of(thing).to_owned()).collect()
}

fn tagged(world: &World, tag: &str) -> BTreeSet<String> {
    let all = world.list(CONFIG_MAP);
    all.iter().filter(|map| map["data"]["tag"] == tag).map(|map| name_of(map).to_owned()).collect()
}

fn with_canary(spec: Value, duration: &str) -> Value {
    merged(spec, json!({"rollout": {"canary": {"percent": PERCENT, "duration": duration}}}))
}

/// A version that the gate passes. It changes each child, and the server refuses its second one.
fn refused() -> Value {
    let invalid = json!({"child": config_map("${object.metadata.name}-more", json!({"no key!": "x"}))});
    with_canary(
        script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([mirror_step("bad"), invalid])),
        "1h",
    )
}

fn written(audit: &Audit) -> BTreeSet<String> {
    audit
        .writes_to("configmaps")
        .iter()
        .map(|write| write.name.trim_end_matches("-more").to_owned())
        .collect()
}

fn replica(world: &World) -> Host {
    with_lease(world.host().switch("--leader-elect").flag("--leader-elect-namespace", world.namespace()), 600)
}

#[test]
fn refused_version_reaches_only_its_share_and_is_undone_for_good() {
    let world = world();
    let (share, mut host) = (things(&world), leading(trusting_host(&world)));
    let name = add_script(&world, "mirror", mirror("old"));
    eventually_eq(|| tagged(&world, "old").len(), COUNT);
    host.settle();
    let audit = world.audit_from_now();

    world.patch(PLUGIN, &name, json!({"spec": refused()}));

    let plugin = wait_for_reason(&world, &name, "CanaryFailed", "no key!");
    assert_eq!(condition(&plugin, "Stalled")["status"], "True");
    assert_eq!(plugin["status"]["history"].as_array().unwrap().len(), 1);
    eventually_eq(|| tagged(&world, "old").len(), COUNT);
    host.settle();
    let reached = written(&audit);
    assert!(!reached.is_empty() && reached.is_subset(&share), "{reached:?} is not within {share:?}");
    eventually("its Event", || event_reasons(&world, &name).contains(&"CanaryFailed".to_owned()));

    host.stop();
    let (audit, successor) = (world.audit_from_now(), leading(trusting_host(&world)));
    wait_for_state(&successor, &name, "CanaryFailed");
    successor.settle();
    assert_eq!(written(&audit), BTreeSet::new());

    let again = json!({"metadata": {"annotations": {"tholepin.dev/reconcile-at": "again"}}});
    successor.causing(json!({"message": "canary running"}), || drop(world.patch(PLUGIN, &name, again)));
}

#[test]
fn failover_keeps_the_share_and_a_version_that_does_no_harm_then_takes_all() {
    let world = world();
    let (share, mut first) = (things(&world), leading(trusting_host(&world)));
    // Both versions fail on this one.
    world.create(&thing("broken", json!({"script": [{"fail": "wrong", "options": {"permanent": true}}]})));
    let name = add_script(&world, "mirror", mirror("old"));
    eventually_eq(|| tagged(&world, "old").len(), COUNT);
    let mut standby = trusting_host(&world);
    standby.start();

    world.patch(PLUGIN, &name, json!({"spec": with_canary(mirror("new"), "1h")}));

    let plugin = wait_for_reason(&world, &name, "Canary", "30% of the objects");
    assert_eq!(condition(&plugin, "Reconciling")["status"], "True");
    eventually_eq(|| tagged(&world, "new"), share.clone());
    first.settle();
    assert_eq!(first.metrics().sum("tholepin_plugin_canary", &[]), 1.0);

    let audit = world.audit_from_now();
    first.stop();
    standby.wait_for_log(json!({"message": "canary running"}));
    standby.settle();
    assert_eq!((written(&audit), tagged(&world, "new")), (BTreeSet::new(), share));
    assert_eq!(world.field(PLUGIN, &name, "/status/rollout"), plugin["status"]["rollout"]);

    world.patch(PLUGIN, &name, json!({"spec": {"rollout": {"canary": {"duration": "1s"}}}}));

    let history = wait_until_running(&world, &name)["status"]["history"].take();
    eventually_eq(|| tagged(&world, "new").len(), COUNT);
    let tags = [0, 1].map(|index| &history[index]["spec"]["config"]["script"][0]["child"]["data"]["tag"]);
    assert_eq!(tags, ["new", "old"]);
    eventually_eq(|| event_reasons(&world, &name), ["CanaryStarted", "RolledOut", "RolledOut"]);
}

#[test]
fn plugin_from_the_folder_keeps_its_stage_over_a_restart() {
    let world = World::new();
    let (share, mut host) = (things(&world), world.run("mirror", &Module::script(), mirror("old")));
    eventually_eq(|| tagged(&world, "old").len(), COUNT);

    host.add("mirror", &Module::script(), with_canary(mirror("new"), "1h"));
    eventually_eq(|| tagged(&world, "new"), share.clone());
    let before = wait_for_state(&host, "mirror", "Canary");
    let audit = world.audit_from_now();
    host.restart();
    assert_eq!(wait_for_state(&host, "mirror", "Canary")["message"], before["message"]);
    host.settle();
    assert_eq!(written(&audit), BTreeSet::new());

    host.add("mirror", &Module::script(), refused());
    wait_for_state(&host, "mirror", "CanaryFailed");
    eventually_eq(|| tagged(&world, "old").len(), COUNT);
    assert!(written(&audit).is_subset(&share));
    host.restart();
    assert_has(wait_for_state(&host, "mirror", "CanaryFailed")["message"].as_str().unwrap(), &["no key!"]);
}

#[test]
fn standby_of_a_plugin_from_the_folder_follows_its_leaders_verdict() {
    let world = World::new();
    things(&world);
    let [mut first, mut standby] = [replica(&world), replica(&world)];
    let specify = |hosts: [&Host; 2], spec: Value| {
        hosts.map(|host| host.add("mirror", &Module::script(), spec.clone()))
    };
    specify([&first, &standby], mirror("old"));
    first = leading(first);
    standby.start();
    eventually_eq(|| tagged(&world, "old").len(), COUNT);

    standby.reloading("mirror", || {
        specify([&first, &standby], with_canary(mirror("new"), "1s"));
    });
    eventually_eq(|| tagged(&world, "new").len(), COUNT);

    specify([&first, &standby], refused());
    wait_for_state(&standby, "mirror", "CanaryFailed");
    eventually_eq(|| tagged(&world, "new").len(), COUNT);
    first.stop();
    let audit = world.audit_from_now();
    world.patch(THING, "t0", json!({"spec": {"size": "later"}}));
    world.wait_for_field(CONFIG_MAP, "t0", "/data/size", "later");
    standby.settle();
    assert_eq!((written(&audit).len(), tagged(&world, "new").len()), (1, COUNT));
    assert!(!world.get(LEASE, "tholepin").to_string().contains("no key!"));
}

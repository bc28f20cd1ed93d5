//! Plugins split between shards, and moved from one to another.

use super::*;

fn running(host: &Host) -> Vec<String> {
    let report: Value = serde_json::from_str(&host.probe("/status").1).unwrap();
    let plugins = report["plugins"].as_array().unwrap().iter().filter(|plugin| plugin["state"] == "Running");
    plugins.map(|plugin| plugin["name"].as_str().unwrap().to_owned()).collect()
}

fn host(world: &World, shard: &str) -> Host {
    host_of(world, shard).flag("--allow-host", "identity,files")
}

fn move_to(world: &World, name: &str, shard: &str) {
    world.patch(PLUGIN, name, json!({"metadata": {"labels": {SHARD_LABEL: shard}}}));
}

#[test]
fn two_shards_split_twenty_plugins_and_one_is_moved() {
    let world = world();
    let shards = [world.unique("a"), world.unique("b")];
    let hosts = shards.each_ref().map(|shard| leading(host(&world, shard)));
    let names: Vec<_> = (0..20).map(|index| world.unique(&format!("p{index:02}"))).collect();
    for (index, name) in names.iter().enumerate() {
        let parents = THING.with(json!({"labels": format!("for={name}")}));
        let spec = script_spec(json!({"for": parents, "owns": [CONFIG_MAP]}), json!([mirror_step(name)]));
        world.create(&plugin(name, &shards[index / 10], from_file("script", spec)));
        world.create(&THING.object(name, json!({"metadata": {"labels": {"for": name}}})));
    }
    for (index, name) in names.iter().enumerate() {
        assert_eq!(wait_until_running(&world, name)["status"]["claim"]["shard"], shards[index / 10]);
        world.wait_for_field(CONFIG_MAP, name, "/data/tag", name.as_str());
    }
    assert_eq!((running(&hosts[0]), running(&hosts[1])), (names[..10].to_vec(), names[10..].to_vec()));
    assert_eq!(world.names(LEASE), shards.each_ref().map(|shard| format!("tholepin-{shard}")));

    move_to(&world, &names[9], &shards[1]);

    eventually_eq(|| (running(&hosts[0]), running(&hosts[1])), (names[..9].to_vec(), names[9..].to_vec()));
    assert_eq!(wait_until_running(&world, &names[9])["status"]["claim"]["shard"], shards[1]);
    world.patch(THING, &names[9], json!({"spec": {"size": "moved"}}));
    world.wait_for_field(CONFIG_MAP, &names[9], "/data/size", "moved");
    assert_eq!(world.audit().writes_to("configmaps").len(), 21);
}

#[test]
fn moved_plugin_waits_for_its_reconcile_in_flight() {
    let (world, endpoint) = (world(), Endpoint::ok());
    let (_old, new) = (leading(trusting_host(&world)), leading(host(&world, &world.unique("b"))));
    let name = add_script(&world, "busy", calling(endpoint.url(), json!([mirror_step("t")])));
    endpoint.hold();
    world.create(&thing("a", json!({})));
    endpoint.wait_for_requests(1);

    move_to(&world, &name, &world.unique("b"));

    new.wait_for_log(json!({"message": "to let it go"}));
    new.settle();
    assert_eq!(world.field(PLUGIN, &name, "/status/claim/shard"), world.namespace());
    assert_eq!(endpoint.requests().len(), 1);
    endpoint.release();
    world.wait_for_field(PLUGIN, &name, "/status/claim/shard", world.unique("b"));
    endpoint.wait_for_requests(2);
    assert_eq!(world.audit().creates("configmaps").len(), 1);
}

#[test]
fn plugin_of_a_dead_shard_is_taken_when_its_lease_ends() {
    let world = world();
    let (mut old, new) = (leading(trusting_host(&world)), leading(host(&world, &world.unique("b"))));
    let name = add_script(&world, "mirror", mirror("t"));
    wait_until_running(&world, &name);
    old.kill();
    world.create(&thing("a", json!({})));

    move_to(&world, &name, &world.unique("b"));

    new.wait_for_log(json!({"message": "to let it go"}));
    assert!(!world.exists(CONFIG_MAP, "a"));
    world.patch(
        LEASE,
        &format!("tholepin-{}", world.namespace()),
        json!({"spec": {"leaseDurationSeconds": 1}}),
    );
    world.wait_for(CONFIG_MAP, "a");
}

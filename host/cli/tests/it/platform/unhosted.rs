//! Plugins whose shard has no host.

use super::*;

#[test]
fn dead_shard_and_mistyped_label_are_reported_by_any_host_that_is_left_and_by_the_command() {
    // A host reports on every Plugin that it can see.
    let world = World::private();
    world.install_crd(&plugin_crd());
    let host = |shard: &str, lease| {
        leading(with_lease(host_of(&world, shard), lease).flag("--allow-host", "identity,files"))
    };
    let (mut blue, mut green) = (host("blue", 600), host("green", 6));
    for (name, shard) in [("on-blue", "blue"), ("mistyped", "bleu")] {
        world.create(&plugin(name, shard, from_file("script", mirror("t"))));
    }
    wait_until_running(&world, "on-blue");

    blue.kill();
    world.patch(LEASE, "tholepin-blue", json!({"spec": {"leaseDurationSeconds": 1}}));

    for (name, shard) in [("on-blue", "blue"), ("mistyped", "bleu")] {
        let plugin = wait_for_reason(&world, name, "NoHost", &format!("no host runs the shard \"{shard}\""));
        assert_eq!(
            [&condition(&plugin, "Ready")["status"], &condition(&plugin, "Stalled")["status"]],
            ["False", "True"]
        );
        eventually_eq(
            || green.metrics().values("tholepin_plugin_unhosted", &[("plugin", name), ("shard", shard)]),
            [1.0],
        );
    }
    eventually_eq(|| event_reasons(&world, "mistyped"), ["NoHost"]);

    let mut blue = host("blue", 600);
    wait_until_running(&world, "on-blue");
    eventually_eq(|| green.metrics().values("tholepin_plugin_unhosted", &[]), [1.0]);

    green.kill();
    blue.kill();
    world.patch(LEASE, "tholepin-blue", json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}));
    assert_eq!(condition(&world.get(PLUGIN, "on-blue"), "Ready")["status"], "True");
    let (table, error) = finished(&mut command(&world, "status"), false);
    assert_has(&table, &["mistyped   NoHost", "on-blue    NoHost", "no host runs the shard \"blue\""]);
    assert_has(&error, &["cannot find the leader"]);
}

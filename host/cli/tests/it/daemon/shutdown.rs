//! SIGTERM and SIGINT.

use rustix::process::Signal;

use crate::harness::*;

/// A host with one worker, whose reconcile of `in-flight` waits at the gate while `queued` is next.
fn busy(world: &World, gate: &Endpoint) -> Host {
    let mut spec =
        calling(gate.url(), json!([mirror_step(""), {"event": {"reason": "Done", "message": "done"}}]));
    spec["limits"]["workers"] = 1.into();
    let host = world.run("slow", &Module::script(), spec);
    gate.hold();
    world.create(&thing("in-flight", json!({})));
    gate.wait_for_requests(1);
    world.create(&thing("queued", json!({})));
    eventually_eq(|| host.metrics().sum("workqueue_depth", &[]), 1.0);
    host
}

#[test]
fn sigterm_finishes_the_reconcile_in_flight_starts_no_other_and_exits_0() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let mut host = busy(&world, &gate);

    host.signal(Signal::TERM);
    eventually("readiness to be withdrawn", || !host.is_ready());
    gate.release();

    assert_eq!(host.wait_for_exit().code(), Some(0));
    assert_eq!(world.names(CONFIG_MAP), ["in-flight"]);
    assert_eq!(world.events(THING, "in-flight").len(), 1);
}

#[test]
fn second_signal_ends_the_wait() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let mut host = busy(&world, &gate);

    host.signal(Signal::INT);
    eventually("readiness to be withdrawn", || !host.is_ready());
    host.signal(Signal::INT);

    host.wait_for_exit();
    assert_eq!(world.names(CONFIG_MAP), [] as [&str; 0]);
}

#[test]
fn sigterm_exits_0_while_the_server_is_out_of_reach_or_a_list_hangs() {
    for resource in ["*", "things"] {
        let world = World::new();
        let proxy = world.proxy();
        let hanging = proxy.on("*", resource).hold();
        let mut host = world.host().through(&proxy);
        host.add("mirror", &Module::script(), mirror(""));
        host.spawn();
        hanging.wait_for_hit();

        host.stop();

        assert!(host.logged(json!({"message": "plugin running"})).is_empty());
    }
}

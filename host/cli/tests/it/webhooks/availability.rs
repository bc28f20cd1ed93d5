//! Hosts refuse no request while they or their plugins change.

use std::net::TcpStream;

use rustix::process::Signal;

use super::judges::{assert_unregistered, both_types, is_labelled, judging, labelling, wait_until_labelled};
use super::stream::Stream;
use super::widgets::Widgets;
use crate::harness::*;

const LEASE: Kind = Kind::known("coordination.k8s.io/v1", "Lease");

#[track_caller]
fn wait_until_leading(host: &Host) {
    host.wait_for_log(json!({"message": "leading"}));
}

#[test]
fn reload_failover_and_rolling_restart_refuse_no_request() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let home = widgets.world.another_namespace("host");
    let [mut first, mut second] = [(); 2].map(|()| widgets.replica(&balancer, &home));
    balancer.start(&mut first);
    wait_until_leading(&first);
    let stream = Stream::start(&widgets);
    balancer.start(&mut second);
    widgets.assert_reconciled(1);
    assert_eq!(stream.assert_unbroken("a standby has joined"), "original");

    for host in [&second, &first] {
        host.load(&widgets.plugin, &Module::script_version("v2"), widgets.spec());
    }
    assert_eq!(stream.assert_unbroken("a reload"), "v2");

    // The leader registers a new plugin only once the standby has it too.
    let judge = widgets.world.unique("judge");
    let spec = judging(both_types(json!(CONFIG_MAP)), json!([labelling()]));
    let roll_call =
        || home.field(LEASE, "tholepin.webhooks", "/metadata/annotations/tholepin.dev~1roll-call");
    let before = roll_call();
    first.load(&judge, &Module::script(), spec.clone());
    eventually("the leader to ask its replicas", || roll_call() != before);
    assert_unregistered(&widgets.world, &judge);
    second.add(&judge, &Module::script(), spec);
    wait_until_labelled(&widgets.world, &config_map("probe", json!({})));

    first.stop();
    wait_until_leading(&second);
    widgets.assert_reconciled(2);
    stream.assert_unbroken("a failover");

    balancer.start(&mut first);
    second.stop();
    balancer.start(&mut second);
    wait_until_leading(&first);
    widgets.assert_reconciled(3);
    assert_eq!(stream.assert_unbroken("a rolling restart"), "v2");
}

#[test]
fn leader_that_loses_its_lease_refuses_no_request_and_a_standby_serves_alone() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let home = widgets.world.another_namespace("host");
    // A leader learns of its loss at its next renewal, so this one's Lease is short.
    let seconds = (patience().as_secs() / 6).max(20);
    let leader = widgets.replica(&balancer, &home).without("--leader-elect-lease-duration");
    let mut leader = leader.flag("--leader-elect-lease-duration", format!("{seconds}s"));
    let mut standby = widgets.replica(&balancer, &home);
    balancer.start(&mut leader);
    wait_until_leading(&leader);
    balancer.start(&mut standby);
    let stream = Stream::start(&widgets);

    let holder = |name: &str| json!({"spec": {"holderIdentity": name, "leaseDurationSeconds": 600}});
    home.patch(LEASE, "tholepin", holder("another"));

    assert!(!leader.wait_for_exit().success());
    assert!(leader.log().contains("lost the lease"));
    stream.assert_unbroken("the loss of the Lease");
    assert_eq!(standby.logged(json!({"message": "leading"})), [] as [Value; 0]);
    home.patch(LEASE, "tholepin", holder(""));
    widgets.assert_reconciled(1);
    stream.assert_unbroken("a failover");
}

#[test]
fn stopping_host_answers_a_request_that_is_in_flight_when_it_closes_its_port() {
    let world = World::for_webhooks();
    let (proxy, plugin) = (world.proxy(), world.unique("judge"));
    let admission = json!([{"type": "mutating", "for": CONFIG_MAP, "reads": [THING]}]);
    let steps = json!([{"get": THING.named("absent")}, labelling()]);
    let mut host = world.host().through(&proxy).serving_webhooks();
    host.add(
        &plugin,
        &Module::script(),
        merged(judging(admission, steps), json!({"limits": {"timeout": "5m"}})),
    );
    host.start();
    let object = config_map("a", json!({}));
    wait_until_labelled(&world, &object);
    let (address, held) = (host.webhook_address(), proxy.on("get", "things").hold());

    let made = std::thread::scope(|threads| {
        let request = threads.spawn(|| world.create(&object));
        held.wait_for_hit();
        host.signal(Signal::TERM);
        eventually("the port to close", || TcpStream::connect(&address).is_err());
        held.release();
        request.join().unwrap()
    });

    assert!(is_labelled(&made));
    assert!(host.wait_for_exit().success());
}

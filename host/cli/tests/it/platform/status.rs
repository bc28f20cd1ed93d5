//! `tholepin status`, the route behind it, and how commands find a host's pods.

use std::net::IpAddr;

use super::kubelet::Kubelet;
use super::*;
use crate::cases::webhooks::widgets;

/// A plugin that runs, with a failing object, and one that does not load.
fn troubled(world: &World, mut host: Host) -> Host {
    let fail = json!([{"fail": "the size\u{1b}[2J is private", "options": {"permanent": true}}]);
    host.add("picky", &Module::script(), script_spec(json!({"for": THING}), fail));
    host.start();
    host.causing(json!({"message": "plugin not loaded"}), || host.plugins.put("broken.wasm", "text"));
    host.causing(json!({"message": "reconcile failed"}), || drop(world.create(&thing("a", json!({})))));
    host.settle();
    host
}

#[test]
fn status_shows_what_runs_and_what_fails_and_keeps_messages_to_loopback() {
    let world = World::new();
    let host = troubled(&world, world.host());
    let status = || {
        let mut command = tholepin();
        command.args(["status", "--addr", &address_of(&host)]);
        command
    };

    let text = output_of(&mut status());

    let table = format!(
        "PLUGIN   STATE       DIGEST         KINDS   QUEUED   ACTIVE   FAILING\n\
         broken   NotLoaded   -              -       0        0        0\n\
         picky    Running     {}   Thing   0        0        1\n",
        &Module::script().digest()[7..19]
    );
    assert_has(
        &text,
        &[&table, "broken.wasm", &format!("picky:\n  Thing {}/a: ", world.namespace()), "is private"],
    );
    assert!(!text.contains('\u{1b}'));
    let report: Value = serde_json::from_str(&output_of(status().args(["-o", "json"]))).unwrap();
    assert_eq!(report["plugins"][1]["failures"][0]["attempts"], 1);

    // The address from which a service mesh passes on a request.
    let from_afar = plain_client().local_address(IpAddr::from([127, 0, 0, 6]));
    let url = format!("http://{}/status", address_of(&host));
    let text = from_afar.build().unwrap().get(url).send().unwrap().text().unwrap();
    assert_has(&text, &["\"failing\":1", "NotLoaded"]);
    assert!(!["private", "broken.wasm", world.namespace()].iter().any(|word| text.contains(word)), "{text}");
}

#[test]
fn status_finds_the_leaders_pod_by_its_lease() {
    let world = World::new();
    let status = || {
        let mut status = command(&world, "status");
        status.args(["--host-namespace", world.namespace()]);
        status
    };
    assert_has(&error_of(&mut status()), &["there is no Lease", "--addr"]);
    let electing = world.host().switch("--leader-elect").flag("--leader-elect-namespace", world.namespace());
    let host = troubled(&world, with_lease(electing, 600).env("HOSTNAME", "tholepin-0"));
    let port: u16 = address_of(&host).rsplit_once(':').unwrap().1.parse().unwrap();
    let kubelet = Kubelet::start(&world, port);
    let container =
        json!({"name": "host", "image": "tholepin", "ports": [{"name": "metrics", "containerPort": port}]});
    world.create(
        &POD.object("tholepin-0", json!({"spec": {"nodeName": kubelet.node, "containers": [container]}})),
    );

    assert_has(&output_of(&mut status()), &["\npicky ", " Running ", "is private"]);
}

#[test]
fn explain_finds_a_denial_on_a_standby() {
    let (world, balancer) = (World::for_webhooks(), Balancer::new());
    let (home, name) = (world.another_namespace("home"), world.unique("widgets"));
    let replica = |pod: &str, start: &dyn Fn(&mut Host)| {
        let host = world.host().behind(&balancer).switch("--leader-elect").env("HOSTNAME", pod);
        let mut host = with_lease(host.flag("--leader-elect-namespace", home.namespace()), 600);
        host.add(&name, &Module::script(), json!({"config": widgets(&world.group())}));
        start(&mut host);
        let port: u16 = address_of(&host).rsplit_once(':').unwrap().1.parse().unwrap();
        let kubelet = Kubelet::start(&world, port);
        let ports =
            json!([{"name": "metrics", "containerPort": port}, {"name": "webhooks", "containerPort": 9443}]);
        let spec = json!({"nodeName": kubelet.node, "containers": [{"name": "host", "image": "tholepin", "ports": ports}]});
        home.create(&POD.object(pod, json!({"metadata": {"labels": {SHARD_LABEL: ""}}, "spec": spec})));
        home.patch_status(POD, pod, json!({"phase": "Running"}));
        (host, kubelet)
    };
    let leader = replica("tholepin-0", &Host::start);
    leader.0.wait_for_log(json!({"message": "leading"}));
    // Only the standby gets requests.
    let _standby = replica("tholepin-1", &|host| balancer.start(host));
    let denied = world.own_kind("Widget").object("w", json!({"spec": {"size": -1}}));
    world.wait_for_dry_run(&denied, |reply| reply.code == 422);
    let explain = || {
        let mut explain = command(&world, "explain");
        explain.args(["widget/w", "--host-namespace", home.namespace()]);
        explain
    };

    assert_has(&output_of(&mut explain()), &[", pod tholepin-1", "denied   spec.size"]);
    assert_has(&error_of(explain().args(["--pod", "tholepin-0"])), &["no such recording"]);
}

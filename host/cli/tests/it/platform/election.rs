//! A leader and a standby, under load. Each test prints how long the Lease took to change hands,
//! which `--nocapture` shows.

use jiff::Timestamp;
use rustix::process::Signal;

use super::*;

const POD_SET: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "PodSet");
const SETS: usize = 8;
const REPLICAS: usize = 10;
const WORKERS: usize = 4;

/// Two hosts with a user each, so that the audit log tells their writes apart.
struct Pair {
    world: World,
    leader: Host,
    leaders_user: World,
    standby: Host,
}

/// The Lease is short, and longer as the tests are told to be more patient.
fn lease_seconds() -> u64 {
    (patience().as_secs() / 12).max(10)
}

impl Pair {
    /// Returns with some of the pods made, and the leader busy with the rest.
    fn under_load() -> Pair {
        let (world, leaders_user) = (world(), World::new());
        let host = || with_lease(trusting_host(&world), lease_seconds());
        let (leader, mut standby) = (leading(host().connecting_with(&leaders_user.kubeconfig())), host());
        let (name, limits) = (world.unique("pods"), json!({"workers": WORKERS, "writesPerSecond": 15}));
        world.create(&plugin(&name, world.namespace(), from_file("replica-set", json!({"limits": limits}))));
        wait_until_running(&world, &name);
        standby.start();
        standby.wait_for_log(json!({"message": "plugin running"}));
        let template = json!({"spec": {"containers": [{"name": "app", "image": "nginx"}]}});
        let spec = json!({"spec": {"replicas": REPLICAS, "template": template}});

        world.create_all((0..SETS).map(|index| POD_SET.object(&format!("set-{index}"), spec.clone())));
        eventually("some pods", || world.names(POD).len() > REPLICAS);

        world.audit().assert_no_writes();
        let shard = format!("tholepin-{}", world.namespace());
        assert_eq!(standby.metrics().values("leader_election_master_status", &[("name", &shard)]), [0.0]);
        assert!(standby.metrics().sum("tholepin_cache_objects", &[("kind", "PodSet")]) > 0.0);
        Pair { world, leader, leaders_user, standby }
    }

    #[track_caller]
    fn wait_for_handover(&self, what: &str, since: Timestamp) {
        let line = self.standby.wait_for_log(json!({"message": "leading"}));
        let took = line["timestamp"].as_str().unwrap().parse::<Timestamp>().unwrap().duration_since(since);
        eprintln!(
            "failover: {:.3} s after {what}, with a lease of {} s",
            took.as_secs_f64(),
            lease_seconds()
        );
        let lease = self.world.get(LEASE, &format!("tholepin-{}", self.world.namespace()));
        assert_eq!(lease["spec"]["holderIdentity"], line["identity"]);
    }

    #[track_caller]
    fn wait_for_convergence(&self) {
        for index in 0..SETS {
            self.world.wait_for_field(POD_SET, &format!("set-{index}"), "/status/replicas", REPLICAS);
        }
        eventually_eq(|| self.world.names(POD).len(), SETS * REPLICAS);
        eventually("an idle queue", || self.standby.metrics().sum("workqueue_depth", &[]) == 0.0);
    }

    #[track_caller]
    fn assert_no_pod_was_created_twice(&self) {
        // A create that the kill cut off from its answer may be logged as failed, yet have happened.
        let audits = [self.leaders_user.audit(), self.world.audit()];
        assert!(audits.iter().map(|audit| audit.creates("pods").len()).sum::<usize>() <= SETS * REPLICAS);
        assert!(audits.iter().all(|audit| audit.with_verb("delete", "pods").is_empty()));
        assert_eq!(self.world.names(POD).len(), SETS * REPLICAS);
    }
}

#[test]
fn killed_leader_is_replaced_and_no_pod_is_created_twice() {
    let mut pair = Pair::under_load();

    let name = pair.world.unique("pods");
    let ready = condition(&pair.world.get(PLUGIN, &name), "Ready");

    let killed = Timestamp::now();
    pair.leader.kill();

    pair.wait_for_handover("a kill", killed);
    pair.wait_for_convergence();
    pair.assert_no_pod_was_created_twice();
    assert_eq!(condition(&pair.world.get(PLUGIN, &name), "Ready"), ready);
    assert_eq!(pair.standby.logged(json!({"message": "plugin running"})).len(), 1, "it was not kept warm");
}

#[test]
fn stopped_leader_hands_the_lease_over_without_waiting_for_its_end() {
    let mut pair = Pair::under_load();

    pair.leader.stop();

    // The standby's claim replaces the time of the release, which the audit log still has.
    let log = std::fs::read_to_string(pair.world.plane().audit_log()).unwrap();
    let user = format!("\"{}\"", pair.leaders_user.user());
    let last = log
        .lines()
        .rfind(|line| line.contains(&user) && line.contains("\"patch\"") && line.contains("/leases/"));
    let release: Value = serde_json::from_str(last.unwrap()).unwrap();
    pair.wait_for_handover(
        "a release",
        release["requestReceivedTimestamp"].as_str().unwrap().parse().unwrap(),
    );
    assert!(!pair.leader.log().contains("cannot hand the lease over"));
    pair.wait_for_convergence();
    pair.assert_no_pod_was_created_twice();
}

#[test]
fn leader_frozen_past_its_lease_exits_after_at_most_one_late_write_for_each_worker() {
    let mut pair = Pair::under_load();

    let frozen = Timestamp::now();
    pair.leader.signal(Signal::STOP);
    pair.wait_for_handover("a freeze", frozen);
    let late = pair.leaders_user.audit_from_now();
    pair.leader.signal(Signal::CONT);

    assert!(!pair.leader.wait_for_exit().success());
    assert_has(&pair.leader.log(), &["lost the lease"]);
    pair.wait_for_convergence();
    let writes = late.writes_to("pods").len() + late.writes_to("podsets").len();
    assert!(writes <= WORKERS, "{writes} late writes");
}

#[test]
fn clean_stop_leaves_the_lease_without_a_holder() {
    let world = World::new();
    let mut host =
        leading(world.host().switch("--leader-elect").flag("--leader-elect-namespace", world.namespace()));
    assert_ne!(world.field(LEASE, "tholepin", "/spec/holderIdentity"), "");

    host.stop();

    assert_eq!(world.field(LEASE, "tholepin", "/spec/holderIdentity"), "");
}

fn candidate(world: &World, proxy: &Proxy) -> Host {
    let host = world.host().through(proxy).switch("--leader-elect");
    with_lease(host.flag("--leader-elect-namespace", world.namespace()), lease_seconds())
}

#[test]
fn leader_stays_when_one_renewal_hangs() {
    let world = World::new();
    let proxy = world.proxy();
    let host = leading(candidate(&world, &proxy));

    proxy.on("write", "leases").once().hold().wait_for_hit();

    let before = world.field(LEASE, "tholepin", "/spec/renewTime");
    eventually("a renewal", || world.field(LEASE, "tholepin", "/spec/renewTime") != before);
    assert!(host.is_running());
}

#[test]
fn lease_is_taken_and_handed_over_although_one_request_of_each_kind_hangs() {
    let world = World::new();
    let proxy = world.proxy();
    let hung = ["list", "write"].map(|verb| proxy.on(verb, "leases").once().hold());

    let mut host = leading(candidate(&world, &proxy));
    assert!(hung.iter().all(|rule| rule.hits().len() == 1));
    proxy.on("get", "leases").once().hold();
    host.stop();

    assert_eq!(world.field(LEASE, "tholepin", "/spec/holderIdentity"), "");
}

//! Evictions: in the example `node-drain`, in `tholepin plan` and in the gate.

use std::time::Duration;

use super::*;
use crate::changing::plan::plan;

const BUDGET: Kind = Kind::known("policy/v1", "PodDisruptionBudget");
const DAEMON_SET: Kind = Kind::known("apps/v1", "DaemonSet");
const DRAIN: &str = "examples.tholepin.dev/drain";

/// Makes a pod ready, and puts it under a budget of its name that allows no disruption.
fn protect(world: &World, name: &str) {
    world.patch(POD, name, json!({"metadata": {"labels": {"budget": name}}}));
    world.patch_status(
        POD,
        name,
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"budget": name}}});
    world.create(&BUDGET.object(name, json!({"spec": spec})));
    allow_disruptions(world, name, 0);
}

fn allow_disruptions(world: &World, name: &str, count: u32) {
    let status = json!({
        "observedGeneration": 1, "disruptionsAllowed": count,
        "desiredHealthy": 1, "currentHealthy": 1 + count, "expectedPods": 1 + count,
    });
    world.patch_status(BUDGET, name, status);
}

/// The only test on the shared control plane that may run `node-drain`, which sees every test's nodes.
#[test]
fn node_drain_evicts_around_a_disruption_budget_and_undoes_only_its_own_cordon() {
    let world = World::new();
    let (node, cordoned) = (world.unique("worker"), world.unique("cordoned"));
    world.create(&NODE.object(&node, json!({})));
    world.create(&NODE.object(&cordoned, json!({"spec": {"unschedulable": true}})));
    let owned_by = |owner: Value| {
        let metadata = world.create(&owner)["metadata"].take();
        let reference = json!({"name": metadata["name"], "uid": metadata["uid"], "controller": true});
        json!({"ownerReferences": [Kind::of(&owner).with(reference)]})
    };
    let daemons = merged(DAEMON_SET.with(deployment("daemon", 1)), json!({"spec": {"replicas": null}}));
    let (managed, daemon) = (owned_by(deployment("web", 1)), owned_by(daemons));
    let mirror = merged(managed.clone(), json!({"annotations": {"kubernetes.io/config.mirror": "hash"}}));
    for (name, metadata) in
        [("budgeted", &managed), ("daemon", &daemon), ("mirror", &mirror), ("web", &managed)]
    {
        world.create(&pod(name, json!({"metadata": metadata, "spec": {"nodeName": node}})));
    }
    world.create(&pod("elsewhere", json!({"metadata": managed, "spec": {"nodeName": "other"}})));
    protect(&world, "budgeted");
    let spec = json!({"config": {"gracePeriodSeconds": 0}, "limits": {"timeout": "1m"}});
    let host = start_with_roles(&world, world.host(), "node-drain", spec);
    let annotate = |value: Value| {
        for name in [&node, &cordoned] {
            world.patch(NODE, name, json!({"metadata": {"annotations": {DRAIN: value}}}));
        }
    };

    annotate("true".into());

    world.wait_until_gone(POD, "web");
    assert_eq!(world.field(NODE, &node, "/spec/unschedulable"), true);
    assert_has(world.within("default").wait_for_warning(NODE, &node, "EvictionBlocked"), &["/budgeted"]);
    host.settle();

    // The plugin does not watch budgets, so only the host's timer can bring the next attempt.
    allow_disruptions(&world, "budgeted", 1);
    eventually_within(Duration::from_secs(30), "the next attempt", || !world.exists(POD, "budgeted"));
    let events = || json!(world.within("default").events(NODE, &node)).to_string();
    eventually("the drain to end", || events().contains("Drained"));
    assert_eq!(world.names(POD), ["daemon", "elsewhere", "mirror"]);
    let (refused, done): (Vec<_>, Vec<_>) =
        writes_to(world.audit(), "pods").into_iter().partition(|line| line == "create budgeted/eviction 429");
    assert_eq!(done, ["create web/eviction 201", "create budgeted/eviction 201"]);
    assert!((1..30).contains(&refused.len()), "{refused:?}");
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0, "{}", events());
    assert_eq!(host.metrics().sum("workqueue_retries_total", &[]), 0.0);

    annotate(Value::Null);

    for (name, unschedulable) in [(&node, Value::Null), (&cordoned, json!(true))] {
        world.wait_for_field(NODE, name, "/metadata/finalizers", Value::Null);
        assert_eq!(world.field(NODE, name, "/spec/unschedulable"), unschedulable);
    }
}

#[test]
fn eviction_is_a_delete_in_a_plan_and_in_the_gate_and_a_budget_stops_a_plan_that_does_not_go_on() {
    let (world, module) = (World::new(), Module::script());
    world.create_all([thing("a", json!({})), pod("a", json!({})), pod("b", json!({}))]);
    let spec =
        |steps| script_spec(for_things(json!({"writes": [POD.with(json!({"verbs": ["evict"]}))]})), steps);
    let mut evicting = spec(json!([{"evict": POD.named("a")}, {"evict": POD.named("b")}]));

    let (code, text) = plan(&world, &module, &evicting, &[]);
    assert_eq!(code, 2, "{text}");
    assert_has(text, &[&format!("- evict Pod {}/a", world.namespace()), "2 to delete"]);

    let host = world.run("script", &module, spec(json!([])));
    let held =
        host.causing(json!({"message": "plugin held"}), || host.add("script", &module, evicting.clone()));
    assert_eq!(held["deletes"], 2, "{held}");
    assert_eq!(world.names(POD), ["a", "b"]);
    world.audit().assert_no_writes();

    protect(&world, "a");
    evicting["rollout"] = json!({"approve": held["approve"]});
    host.load("script", &module, evicting);
    assert_has(world.wait_for_warning(THING, "a", "WriteFailed"), &["disruption budget"]);
    host.settle();
    assert_eq!(world.names(POD), ["a", "b"]);
}

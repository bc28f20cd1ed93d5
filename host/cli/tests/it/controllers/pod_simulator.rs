//! `pod-simulator`.

use super::{annotate, pod};
use crate::harness::*;

const SIMULATE: &str = "examples.tholepin.dev/simulate";

#[test]
fn pod_runs_and_then_does_as_its_annotation_says() {
    let world = World::new();
    let mut host = world.run("pod-simulator", &Module::named("pod-simulator"), json!({}));
    world.create(&pod("a", json!({})));

    world.wait_for_condition(POD, "a", "Ready", "True");
    assert_eq!(world.field(POD, "a", "/status/phase"), "Running");
    assert_eq!(world.field(POD, "a", "/status/containerStatuses/0/ready"), true);
    host.restart();
    host.assert_at_rest(POD, "a");
    assert_eq!(world.audit().writes_to("pods").len(), 1);

    annotate(&world, POD, "a", SIMULATE, "Unready");
    world.wait_for_condition(POD, "a", "Ready", "False");
    annotate(&world, POD, "a", SIMULATE, "Failed");
    world.wait_for_field(POD, "a", "/status/phase", "Failed");

    annotate(&world, POD, "a", SIMULATE, Value::Null);
    host.assert_at_rest(POD, "a");
    assert_eq!(world.field(POD, "a", "/status/phase"), "Failed");
}

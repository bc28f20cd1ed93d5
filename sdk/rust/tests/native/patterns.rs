use tholepin_sdk::Pattern;
use tholepin_sdk::testing::manifest;

use super::*;

const EXAMPLES: Pattern = Pattern::from_static("*.example.com", "*");

fn object(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": {}})
}

fn says(word: &'static str) -> impl Fn(Value, &Snapshot, &mut Plan) -> Result<()> {
    move |object, _, plan| {
        plan.status(json!([word, object.get("spec").is_some()]));
        Ok(())
    }
}

fn describe(_: &NoConfig) -> Result<Plugin> {
    let alone = Controller::singleton(|snapshot, plan| says("alone")(Value::Null, snapshot, plan));
    Ok(Plugin::new()
        .controller(Controller::matching(EXAMPLES, says("examples")).cache(Cache::Metadata))
        .controller(Controller::matching(Pattern::ANY, says("any")))
        .controller(Controller::new(POD, says("pods")))
        .controller(alone.owns(POD).reads(Access::matching(Pattern::new("", "*")).cache(Cache::Metadata))))
}

#[test]
fn manifest_has_patterns_and_a_singleton_has_no_for() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod"});
    assert_eq!(
        manifest(describe, json!({})).unwrap(),
        json!({"controllers": [
            {"for": {"group": "*.example.com", "kind": "*", "cache": "metadata"}},
            {"for": {"group": "*", "kind": "*"}},
            {"for": pod},
            {"owns": [pod], "reads": [{"group": "", "kind": "*", "cache": "metadata"}]},
        ]})
    );
}

#[test]
fn object_goes_to_the_controller_that_names_it_or_else_to_the_first_pattern() {
    let said = |fake: FakeSnapshot| fake.run(describe).unwrap().wanted_status().unwrap();

    assert_eq!(said(FakeSnapshot::new(object("v1", "Pod"))), json!(["pods", true]));
    assert_eq!(said(FakeSnapshot::new(object("a.example.com/v1", "Gizmo"))), json!(["examples", false]));
    assert_eq!(said(FakeSnapshot::new(object("badexample.com/v1", "Gizmo"))), json!(["any", true]));
    assert_eq!(said(FakeSnapshot::singleton()), json!(["alone", false]));
}

#[test]
#[should_panic(expected = "no controller for {apiVersion: v1, kind: Event}")]
fn no_pattern_matches_events() {
    let _ = FakeSnapshot::new(object("v1", "Event")).run(describe);
}

#[test]
fn children_of_a_pattern_are_ordered_by_kind() {
    let kinds = [("v1", "Pod"), ("b.example.com/v1", "Gizmo"), ("a.example.com/v1", "Widget")];
    let snapshot = seen(
        kinds.map(|(version, kind)| object(version, kind)).into_iter().fold(parent(), FakeSnapshot::child),
    );
    let found = |pattern| -> Vec<String> {
        snapshot.children_matching::<Object>(pattern).unwrap().into_iter().map(|child| child.kind).collect()
    };

    assert_eq!(found(Pattern::ANY), ["Widget", "Gizmo", "Pod"]);
    assert_eq!(found(EXAMPLES), ["Widget", "Gizmo"]);
    assert_eq!(found(Pattern::new("", "*")), ["Pod"]);
    assert_eq!(found(Pattern::new("*", "Gizmo")), ["Gizmo"]);
}

fn count_children(kind: Kind) -> Plan {
    let controller = Controller::new(Kind::new("example.com/v1", "Thing"), move |_, snapshot, plan| {
        plan.status([snapshot.list(kind.clone())?.len(), snapshot.children(kind.clone())?.len()]);
        plan.prune_matching(EXAMPLES);
        Ok(())
    });
    let fake = parent().child(object("a.example.com/v2", "Gizmo"));
    fake.run(|_: &NoConfig| Ok(Plugin::new().controller(controller.owns(EXAMPLES)))).unwrap()
}

#[test]
fn pattern_declares_the_kinds_that_it_matches() {
    assert_eq!(
        count_children(Kind::new("a.example.com/v2", "Gizmo")).actions(),
        [json!({"status": [1, 1]}), json!({"prune": {"group": "*.example.com", "kind": "*"}})]
    );
}

#[test]
#[should_panic(expected = "add {apiVersion: v1, kind: Pod} to the controller's `reads`")]
fn pattern_declares_no_other_kind() {
    count_children(POD);
}

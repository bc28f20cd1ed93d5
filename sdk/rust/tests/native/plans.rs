use std::time::Duration;

use tholepin_sdk::CreateOptions;
use tholepin_sdk::testing::manifest;

use super::*;

#[test]
fn options_at_their_default_are_left_out() {
    let mut plan = Plan::new();
    plan.child(pod("home", "a")).strategy(Strategy::Recreate).strategy(Strategy::InPlace);
    plan.delete(POD.named("b")).propagation(Propagation::Background).on_error(OnError::Continue);

    let delete = json!({"apiVersion": "v1", "kind": "Pod", "name": "b"});
    assert_eq!(
        plan.actions(),
        [json!({"child": pod("home", "a")}), json!({"delete": delete, "options": {"onError": "continue"}})]
    );
}

#[test]
fn short_delay_is_not_rounded_to_none() {
    let mut plan = Plan::new();
    plan.requeue_after(Duration::from_micros(10));
    assert_eq!(plan.actions(), [json!({"requeueAfter": 1})]);
}

#[test]
fn generated_names_differ_and_start_as_the_hosts_do() {
    let describe = |_: &NoConfig| {
        Ok(Plugin::new().controller(Controller::new(Kind::new("example.com/v1", "Thing"), |_, _, plan| {
            let names = [plan.create(json!({})), plan.create(json!({"metadata": {"generateName": "web-"}}))];
            plan.status(names);
            Ok(())
        })))
    };
    assert_eq!(parent().run(describe).unwrap().wanted_status(), Some(json!(["thing-00001", "web-00002"])));
}

#[test]
fn object_that_is_handed_back_loses_nothing() {
    let text = r#"{"apiVersion":"moved.example.com/v1","extra":[1.0,9007199254740993],"kind":"Thing","metadata":{"name":"a"},"spec":{"x":0.1}}"#;
    let stored: Value = text.parse().unwrap();
    let object: Object = seen(FakeSnapshot::new(stored)).object().unwrap();
    let mut plan = Plan::new();

    plan.apply(&object);

    assert_eq!(plan.actions()[0]["apply"].to_string(), text);
}

#[test]
fn each_state_goes_to_its_handler() {
    fn says(word: &'static str) -> impl Fn(Value, &Snapshot, &mut Plan) -> Result<()> {
        move |_, _, plan| {
            plan.status(word);
            Ok(())
        }
    }
    let handled = |state: State, with_cleanup: bool| {
        let controller = Controller::new(POD, says("reconcile")).tombstone(says("tombstone"));
        let controller = if with_cleanup { controller.cleanup(says("cleanup")) } else { controller };
        let fake = FakeSnapshot::new(pod("home", "a")).state(state);
        fake.run(|_| Ok(Plugin::new().controller(controller))).unwrap()
    };

    let states = [State::Live, State::Deleting, State::Unselected, State::Gone];
    let words = states.map(|state| handled(state, true).wanted_status().unwrap());
    assert_eq!(words, ["reconcile", "cleanup", "cleanup", "tombstone"]);
    assert_eq!(handled(State::Unselected, false).wanted_status().unwrap(), "tombstone");
    assert!(handled(State::Deleting, false).is_released());
}

#[test]
fn resync_is_written_in_its_largest_whole_unit() {
    let written = |milliseconds: u64| {
        let controller = Controller::new(POD, |_, _, _| Ok(())).resync(Duration::from_millis(milliseconds));
        let manifest = manifest(|_: &NoConfig| Ok(Plugin::new().controller(controller)), json!({}));
        manifest.unwrap()["controllers"][0]["resync"].take()
    };
    assert_eq!([7_200_000, 600_000, 90_000, 1500].map(written), ["2h", "10m", "90s", "1500ms"]);
}

#[test]
fn null_in_a_child_counts_as_left_out() {
    let mut child = pod("home", "a");
    child["metadata"]["annotations"] = Value::Null;
    let mut plan = Plan::new();

    plan.child(&child);

    assert!(plan.wanted_children(POD.read_as::<Object>())[0].metadata.annotations.is_empty());
    assert!(!seen(parent().child(pod("home", "a"))).outdated(&child));
}

#[test]
fn grace_period_of_zero_is_sent_and_a_short_one_is_not_rounded_to_it() {
    let mut plan = Plan::new();
    plan.delete(POD.named("a")).grace_period(Duration::ZERO);
    plan.evict(POD.named("a")).grace_period(Duration::from_millis(10)).if_unchanged();

    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": "a"});
    assert_eq!(
        plan.actions(),
        [
            json!({"delete": pod, "options": {"gracePeriodSeconds": 0}}),
            json!({"evict": pod, "options": {"gracePeriodSeconds": 1, "ifUnchanged": true}}),
        ]
    );
}

#[test]
fn every_way_to_make_a_child_can_go_on_after_a_refusal() {
    let mut plan = Plan::new();
    plan.child(pod("home", "a")).on_error(OnError::Continue);
    plan.create_with_options(json!({}), CreateOptions::default().on_error(OnError::Continue));
    let options = ChildOptions::default().on_error(OnError::Continue);
    plan.roll(&seen(parent()), [pod("home", "b")], |_: &Value| true, options).unwrap();

    let options: Value = plan.actions().iter().map(|action| action["options"]["onError"].clone()).collect();
    assert_eq!(options, json!(["continue", "continue", "continue"]));
}

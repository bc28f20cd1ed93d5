use tholepin_sdk::Metric;
use tholepin_sdk::testing::manifest;

use super::*;

#[test]
fn metrics_are_declared_with_only_what_they_were_given() {
    let plugin = Plugin::new()
        .metric(Metric::counter("runs_total", "Runs.").labels(["result"]))
        .metric(Metric::gauge("size", "Size."))
        .metric(Metric::histogram("seconds", "Time.").buckets([0.5, 5.0]));

    assert_eq!(
        manifest(|_: &NoConfig| Ok(plugin), json!({})).unwrap()["metrics"],
        json!([
            {"name": "runs_total", "type": "counter", "help": "Runs.", "labels": ["result"]},
            {"name": "size", "type": "gauge", "help": "Size."},
            {"name": "seconds", "type": "histogram", "help": "Time.", "buckets": [0.5, 5.0]},
        ])
    );
}

#[test]
fn label_with_an_empty_value_is_still_given() {
    let mut plan = Plan::new();
    plan.count("runs_total", 1).label("result", "");
    plan.set_gauge("size", 0);
    plan.observe("seconds", 0.25);

    assert_eq!(
        plan.actions(),
        [
            json!({"count": "runs_total", "labels": {"result": ""}, "value": 1.0}),
            json!({"setGauge": "size", "labels": {}, "value": 0.0}),
            json!({"observe": "seconds", "labels": {}, "value": 0.25}),
        ]
    );
}

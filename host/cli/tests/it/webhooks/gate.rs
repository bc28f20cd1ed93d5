//! The gate tries a new version's webhooks on the objects that exist.

use super::judges::{assert_has, assert_unregistered};
use super::widgets::Widgets;
use crate::harness::*;

/// Asks for a version, and gives the log line that holds it.
#[track_caller]
fn held(host: &Host, widgets: &Widgets, spec: &Value, words: &[&str]) -> Value {
    let ask = || host.add(&widgets.plugin, &Module::script(), spec.clone());
    let line = host.causing(json!({"message": "plugin held", "plugin": widgets.plugin}), ask);
    assert_has(line["error"].as_str().unwrap(), words);
    line
}

/// The plugin before it had `v2` or any webhook.
fn first_version(widgets: &Widgets) -> Value {
    let mut spec =
        script_spec(json!({"for": widgets.v1}), json!([{"status": {"seen": "${object.spec.size}"}}]));
    spec["config"]["manifest"]["crds"] = json!([{"text": widgets.v1.crd().to_string()}]);
    spec
}

fn refusing_above(widgets: &Widgets, most: i64) -> Value {
    let mut spec = widgets.spec();
    let step =
        json!({"if": {"$lt": [most, "${object.spec.size}"]}, "deny": "is too large", "field": "spec.size"});
    spec["config"]["admit"].as_array_mut().unwrap().push(step);
    spec
}

fn forgetting_the_colour(widgets: &Widgets) -> Value {
    let mut spec = widgets.spec();
    spec["config"]["convert"][0].as_array_mut().unwrap().push(json!({"set": {"spec": {"colour": null}}}));
    spec
}

#[test]
fn harmful_webhooks_are_held_and_a_second_api_version_passes() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let Widgets { world, plugin, v1, v2 } = &widgets;
    let mut host = world.host().behind(&balancer);
    host.add(plugin, &Module::script(), first_version(&widgets));
    balancer.start(&mut host);
    world.create(&widgets.kept("small", 1));
    world.create(&merged(widgets.kept("large", 9), json!({"spec": {"colour": "red"}})));
    world.wait_for_field(*v1, "small", "/status/seen", 1);
    world.wait_for_field(*v1, "large", "/status/seen", 9);
    host.settle();
    let (large, audit) = (format!("Widget {}/large", world.namespace()), world.audit_from_now());

    // A first webhook is tried too, and a held version registers nothing.
    let line = held(&host, &widgets, &refusing_above(&widgets, 5), &[&large, "spec.size"]);
    assert!(!line["error"].as_str().unwrap().contains("/small"), "{line}");
    held(&host, &widgets, &forgetting_the_colour(&widgets), &[&large, "spec.colour"]);
    audit.assert_no_writes();
    assert_unregistered(world, plugin);

    host.load(plugin, &Module::script(), widgets.spec());
    widgets.wait_until_served();
    widgets.assert_reconciled(2);
    assert_eq!(world.field(*v2, "large", "/spec"), json!({"length": 9, "colour": "red"}));
    assert_eq!(host.logged(json!({"error": "was not converted"})), [] as [Value; 0]);

    held(&host, &widgets, &forgetting_the_colour(&widgets), &[&large, "spec.colour"]);
    assert_eq!(world.field(*v2, "large", "/spec/colour"), "red");

    let unconverted = merged(widgets.spec(), json!({"config": {"manifest": {"conversions": null}}}));
    held(&host, &widgets, &unconverted, &["conversion", &widgets.crd_name()]);
    assert_eq!(world.field(CRD, &widgets.crd_name(), "/spec/conversion/strategy"), "Webhook");

    let mut strict = refusing_above(&widgets, 5);
    let line = held(&host, &widgets, &strict, &[&large, "spec.size"]);
    assert_eq!(world.dry_run(&widgets.widget("new", 9)).code, 201);
    strict["rollout"] = json!({"approve": line["approve"]});
    host.load(plugin, &Module::script(), strict);
    assert_has(world.dry_run(&widgets.widget("new", 9)).message(), &["is too large"]);

    // What the running version refuses too does not count against the next.
    host.load(plugin, &Module::script(), refusing_above(&widgets, 6));
}

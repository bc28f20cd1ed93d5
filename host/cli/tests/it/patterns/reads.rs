//! A pattern under `reads`: what happens until a kind's cache can answer.

use super::*;

#[test]
fn object_waits_for_a_slow_list_without_a_worker_and_is_woken_by_a_new_kind() {
    let world = World::new();
    let (proxy, widget) = (world.proxy(), world.own_kind("Widget"));
    let steps = json!([{"list": "${object.spec.kind}", "as": "all"}, {"status": {"found": "${all.#}"}}]);
    let mut spec = script_spec(json!({"for": THING, "reads": [any()], "failureCondition": "Ready"}), steps);
    spec["limits"] = json!({"workers": 1});
    let mut host = world.host().through(&proxy);
    host.add("it", &Module::script(), spec);
    host.start();
    world.create(&SECRET.object("s", json!({})));
    let slow = proxy.on("list", "secrets").hold();

    world.create(&thing("waiting", json!({"kind": SECRET})));
    slow.wait_for_hit();
    world.create(&thing("other", json!({"kind": widget})));

    world.wait_for_field(THING, "other", "/status/found", 0);
    assert_eq!(world.field(THING, "waiting", "/status"), Value::Null);
    assert!(host.is_ready() && status(&host)["failing"] == 0);

    slow.release();
    world.wait_for_field(THING, "waiting", "/status/found", 1);
    world.install_crd(&widget.crd());
    world.create(&widget.object("w", json!({})));
    world.wait_for_field(THING, "other", "/status/found", 1);

    host.settle();
    assert_eq!(world.warnings(), [Value::Null; 0]);
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0);
    assert!(
        proxy.calls("write", "things/status").iter().all(|call| call.body["status"]["conditions"].is_null())
    );
}

//! A plugin's own metrics.

use std::fs::File;

use tholepin_devkit::tools;

use super::*;
use crate::changing::plan::plan;

fn declaring(metrics: Value, steps: Value) -> Value {
    let spec = script_spec(for_things(json!({"owns": [CONFIG_MAP]})), steps);
    merged(spec, json!({"config": {"manifest": {"metrics": metrics}}}))
}

fn of_each_type() -> Value {
    json!([
        {"name": "shop_orders_total", "type": "counter", "help": "Orders,\nin C:\\shop.", "labels": ["item"]},
        {"name": "shop_stock", "type": "gauge", "help": "Items in stock."},
        {"name": "shop_wait_seconds", "type": "histogram", "help": "Time in the queue.", "buckets": [1, 10]},
    ])
}

#[track_caller]
fn assert_promtool_parses(host: &Host) {
    let scrape = File::open(host.file("scrape", host.probe("/metrics").1)).unwrap();
    let promtool = tools::debian("promtool", &["prometheus", "promtool"]).unwrap();
    let output = promtool.command().args(["check", "metrics"]).stdin(scrape).output().unwrap();
    // 3 stands for remarks on style. It expects the older text format, which names a counter's help otherwise.
    assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
}

#[test]
fn only_applied_plans_count_and_gauges_follow_their_objects_across_a_reload() {
    let (world, module) = (World::new(), Module::script());
    let spec = |item: &str, child: &str| {
        let steps = json!([
            {"count": "shop_orders_total", "labels": {"item": item}, "value": 2},
            {"if": "${object.spec.stock}", "setGauge": "shop_stock", "value": "${object.spec.stock}"},
            {"observe": "shop_wait_seconds", "value": "${object.spec.wait}"},
            {"if": "${object.spec.child}", "child": config_map(child, json!({"${object.spec.child}": ""}))},
            {"prune": CONFIG_MAP},
        ]);
        declaring(of_each_type(), steps)
    };
    let host = world.run("it", &module, spec("pen", "old"));
    let values = |name: &str, labels: &[(&str, &str)]| host.metrics().values(name, labels);
    let orders = |item: &str| values("shop_orders_total", &[("plugin", "it"), ("item", item)]);
    let stock_becomes =
        |expected: &[f64]| eventually_eq(|| values("shop_stock", &[("plugin", "it")]), expected);

    world.create(&thing("a", json!({"stock": 3, "wait": 1})));
    world.create(&thing("b", json!({"stock": 4.5, "wait": 60})));
    world.create(&thing("refused", json!({"stock": 100, "wait": 5, "child": "not a key"})));

    world.wait_for_warning(THING, "refused", "WriteFailed");
    world.delete(THING, "refused");
    stock_becomes(&[7.5]);
    host.settle();
    assert_eq!(orders("pen"), [4.0]);
    assert_eq!(values("shop_wait_seconds_bucket", &[]), [1.0, 1.0, 2.0]);
    assert_eq!(values("shop_wait_seconds_bucket", &[("le", "+Inf")]), [2.0]);
    assert_eq!(
        [values("shop_wait_seconds_sum", &[]), values("shop_wait_seconds_count", &[])],
        [[61.0], [2.0]]
    );

    world.patch(THING, "a", json!({"spec": {"stock": 1, "child": "key"}}));
    stock_becomes(&[5.5]);
    host.settle();
    let before = orders("pen");
    assert_eq!(plan(&world, &module, &spec("pen", "new"), &[]).0, 2);
    host.causing(json!({"message": "plugin held"}), || host.add("it", &module, spec("ink", "new")));
    assert_eq!((orders("pen"), orders("ink")), (before.clone(), Vec::new()));

    host.load("it", &module, spec("ink", "old"));
    eventually_eq(|| orders("ink"), [4.0]);
    assert_eq!((orders("pen"), values("shop_stock", &[])), (before, vec![5.5]));

    world.delete(THING, "b");
    stock_becomes(&[1.0]);
    world.patch(THING, "a", json!({"spec": {"stock": null}}));
    stock_becomes(&[]);
    host.causing(json!({"message": "plugin removed"}), || host.remove("it"));
    eventually_eq(|| orders("pen").len(), 0);
}

#[test]
fn mistakes_are_refused_by_name_and_leave_the_scrape_valid() {
    let (world, module) = (World::new(), Module::script());
    let host = world.run("shop", &module, declaring(of_each_type(), json!([])));
    let count = |item: &str| json!({"count": "shop_orders_total", "labels": {"item": item}});
    let steps = json!([count("a \"b\" \\ c\nd"), count("\\"), count("\t"), count("\r"), {"setGauge": "shop_stock"}, {"observe": "shop_wait_seconds"}]);
    carry_out(&world, "awkward", steps);
    eventually_eq(|| host.metrics().values("shop_orders_total", &[("item", r#"a \"b\" \\ c\nd"#)]), [1.0]);

    // Control characters stay as they are, so that two values never become one series.
    assert_eq!(host.metrics().values("shop_orders_total", &[("item", "\t")]), [1.0]);

    // Plugins may share a metric of one type.
    let neighbour = |metric: Value, steps: Value| json!({"config": {"manifest": {"controllers": [{}], "metrics": [metric]}, "script": steps}});
    let stock = json!({"name": "shop_stock", "type": "gauge", "labels": ["shelf"]});
    host.load(
        "depot",
        &module,
        neighbour(stock, json!([{"setGauge": "shop_stock", "labels": {"shelf": "top"}}])),
    );
    eventually_eq(|| host.metrics().values("shop_stock", &[]), [1.0, 1.0]);
    assert_promtool_parses(&host);

    for (plugin, metric, cause) in [
        ("spelling", json!({"name": "shop-stock", "type": "gauge"}), "its name must be"),
        ("hosts", json!({"name": "workqueue_depth", "type": "gauge"}), "the host's"),
        ("label", json!({"name": "mine", "type": "gauge", "labels": ["plugin"]}), "the label plugin"),
        ("clash", json!({"name": "shop_wait_seconds", "type": "gauge"}), "the plugin shop"),
    ] {
        host.add(plugin, &module, neighbour(metric.clone(), json!([])));
        let line = host.wait_for_log(json!({"message": "plugin not loaded", "plugin": plugin}));
        assert_has(&line["error"], &[metric["name"].as_str().unwrap(), cause]);
    }
    for (name, step, cause) in [
        ("undeclared", json!({"count": "other_total"}), "other_total"),
        ("labels", json!({"count": "shop_orders_total"}), "exactly the labels [item]"),
        ("negative", merged(count("pen"), json!({"value": -1})), "shop_orders_total cannot go down"),
        ("nan", json!({"setGauge": "shop_stock", "value": "NaN"}), "finite"),
    ] {
        assert_has(refusal_of(&world, name, step, "InvalidPlan"), &[cause]);
    }

    carry_out(&world, "many", json!([{"repeat": 10_001, "as": "n", "do": [count("item ${n}")]}]));
    assert_has(world.wait_for_warning(THING, "many", "LimitExceeded"), &["shop_orders_total"]);
    host.wait_for_log(json!({"message": "shop_orders_total gets no new series"}));
    assert_has(ask(&host, &["status"]), &["shop_orders_total gets no new series"]);
    assert!((9_990..10_000).contains(&host.metrics().values("shop_orders_total", &[]).len()));
}

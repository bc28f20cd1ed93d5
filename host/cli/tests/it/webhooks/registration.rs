//! Which webhooks are registered, with which settings, and that they stay so.

use super::judges::{
    assert_has, assert_unregistered, both_types, configuration, is_labelled, judging, labelling,
    wait_until_labelled, wait_until_unjudged, wait_until_withdrawn,
};
use super::widgets::Widgets;
use crate::harness::*;

#[test]
fn configuration_follows_the_spec_is_repaired_and_is_left_alone_when_right() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let Widgets { world, plugin, .. } = &widgets;
    let (name, mut spec) = (configuration(plugin), merged(widgets.spec(), json!({"webhooks": null})));
    let foreign = json!({"type": "validating", "for": CONFIG_MAP});
    spec["config"]["manifest"]["admission"].as_array_mut().unwrap().push(foreign);
    let mut host = world.host().behind(&balancer);
    host.add(plugin, &Module::script(), spec.clone());
    balancer.start(&mut host);
    let webhooks = |kind: Kind| world.field(kind, &name, "/webhooks");
    let settings = || {
        let all = webhooks(VALIDATING).as_array().cloned().unwrap_or_default();
        all.iter().map(|it| json!([it["failurePolicy"], it["timeoutSeconds"]])).collect::<Value>()
    };
    widgets.wait_until_served();
    assert_eq!(settings(), json!([["Fail", 10], ["Ignore", 10]]));

    let right = [MUTATING, VALIDATING].map(webhooks);
    let added = merged(right[1][0].clone(), json!({"name": "added.tholepin.dev"}));
    let edits = json!([
        {"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"},
        {"op": "add", "path": "/webhooks/0/matchConditions", "value": [{"name": "never", "expression": "false"}]},
        {"op": "add", "path": "/webhooks/-", "value": added},
    ]);
    world.patch(VALIDATING, &name, edits);
    world.delete(MUTATING, &name);
    eventually_eq(|| [MUTATING, VALIDATING].map(webhooks), right);
    world.patch(MUTATING, &name, json!({"metadata": {"labels": null}}));
    world.wait_for_field(MUTATING, &name, "/metadata/labels/tholepin.dev~1plugin", plugin.as_str());

    // Neither an idle host writes, nor one that starts and finds all as it should be.
    widgets.wait_until_served();
    host.settle();
    let audit = world.audit_from_now();
    world.patch(VALIDATING, &name, json!({"metadata": {"annotations": {"note": "harmless"}}}));
    host.settle();
    host.kill();
    balancer.start(&mut host);
    widgets.wait_until_served();
    host.settle();
    audit.assert_no_writes();

    let change = |change: Value| host.load(plugin, &Module::script(), merged(spec.clone(), change));
    change(json!({"webhooks": {"failurePolicy": "Fail", "timeoutSeconds": 29}, "suspend": true}));
    eventually_eq(settings, json!([["Fail", 29], ["Fail", 29]]));
    widgets.wait_until_served();

    change(json!({"webhooks": {"admission": false}}));
    wait_until_withdrawn(world, plugin);
    world.wait_for_dry_run(&widgets.widget("a", -1), |reply| reply.body["spec"] == json!({"length": -1}));
    widgets.assert_reconciled(1);
}

#[test]
fn plugin_judges_only_its_namespaces_and_only_a_kind_that_its_account_may_list() {
    let world = World::for_webhooks();
    let (account, other, plugin) =
        (world.neighbour(), world.another_namespace("other"), world.unique("judge"));
    let may = |verbs: Value| {
        account.grant(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]))
    };
    may(json!(["get"]));
    let mut spec = judging(both_types(json!(CONFIG_MAP)), json!([labelling()]));
    spec["namespaces"] = json!([world.namespace()]);
    spec["serviceAccount"] = json!({"namespace": ACCOUNTS, "name": account.namespace()});
    let mut host = world.host().flag("--namespace", other.namespace()).serving_webhooks();
    host.add(&plugin, &Module::script(), spec.clone());
    let probe = config_map("probe", json!({}));

    host.start();

    let waiting = host.wait_for_log(json!({"message": "plugin waiting", "plugin": plugin}));
    assert_has(waiting["error"].as_str().unwrap(), &["list", "configmaps"]);
    assert_unregistered(&world, &plugin);

    may(json!(["list", "watch"]));

    wait_until_labelled(&world, &probe);
    assert!(!is_labelled(&other.create(&probe)));

    spec["namespaces"] = json!([other.namespace()]);
    host.load(&plugin, &Module::script(), spec.clone());
    wait_until_labelled(&other, &config_map("another", json!({})));
    wait_until_unjudged(&world, &probe);

    spec["config"]["manifest"]["admission"] = both_types(json!(CLUSTER_THING));
    let refuse = || host.add(&plugin, &Module::script(), spec);
    host.causing(json!({"message": "plugin not loaded", "error": "ClusterThing"}), refuse);
}

#[test]
fn host_without_a_webhook_server_runs_only_what_can_do_without() {
    let widgets = Widgets::new();
    let world = &widgets.world;
    let only_judging = judging(both_types(json!(CONFIG_MAP)), json!([labelling()]));
    let [judge, both] = ["judge", "both"].map(|name| world.unique(name));
    let mut host = world.host();
    host.add(&widgets.plugin, &Module::script(), widgets.spec());
    host.add(&judge, &Module::script(), only_judging.clone());
    host.add(&both, &Module::script(), merged(only_judging, mirror("t")));
    world.create(&thing("a", json!({})));

    host.spawn();

    for plugin in [&widgets.plugin, &judge] {
        host.wait_for_log(
            json!({"message": "plugin not loaded", "plugin": plugin, "error": "--webhook-addr"}),
        );
    }
    host.wait_for_log(json!({"level": "WARN", "message": "admission", "plugin": both}));
    assert!(!is_labelled(&world.wait_for(CONFIG_MAP, "a")));
    assert!(!world.exists(CRD, &widgets.crd_name()));
    [&widgets.plugin, &judge, &both].into_iter().for_each(|plugin| assert_unregistered(world, plugin));
}
